package write

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/lakefs/lakefs/integration/internal/harness"
	"github.com/lakefs/lakefs/internal/testkit/testenv"
)

// A scriptCase is a shell script run in an empty folder, with what it must print.
type scriptCase struct {
	script string
	// stdout is all of the output. Each of stderr is a part of the messages, or with
	// a leading "!" must not be.
	stdout string
	stderr []string
}

func runScripts(t *testing.T, cases map[string]scriptCase) {
	const prelude = `w() { printf "$1" | lakefs write T "${@:2}" >/dev/null; }; show() { lakefs cat T | tr -d '"' | LC_ALL=C sort | paste -sd ' '; }; `
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command("bash", "-c", prelude+c.script)
			cmd.Dir = t.TempDir()
			got := harness.Exec(t, cmd)
			if strings.TrimSpace(got.Stdout) != c.stdout || c.stderr == nil && got.Stderr != "" {
				t.Errorf("got  %s\nwant %s\n%s", got.Stdout, c.stdout, got.Stderr)
			}
			for _, part := range c.stderr {
				if part, absent := strings.CutPrefix(part, "!"); strings.Contains(got.Stderr, part) == absent {
					t.Errorf("absent should be %t for %q in: %s", absent, part, got.Stderr)
				}
			}
		})
	}
}

func TestUpsertKeys(t *testing.T) {
	const shops, merged = `w 'shop,id,v\na,1,old\nb,1,old\n'; w 'shop,id,v\na,1,new\n' `, "{shop:a,id:1,v:new} {shop:b,id:1,v:old}"
	runScripts(t, map[string]scriptCase{
		"repeated": {shops + `--upsert shop --upsert id; show`, merged, nil},
		"listed":   {shops + `--upsert 'shop, id' --upsert id; show`, merged, nil},
		"a name with a comma": {`w '{"a,b":1,"a":1,"b":1}\n{"a,b":2,"a":1,"b":1}'; w '{"a,b":2,"a":1,"b":1,"v":1}' --upsert a,b; show`,
			"{a,b:1,a:1,b:1} {a,b:2,a:1,b:1,v:1}", nil},
		"a missing part": {`w '{"a":1}' --upsert a,b; echo $?`, "1", []string{`no value for "b"`}},
		"a CSV number":   {`w 'sku,v\n42,a\nA7,a\n42.0,a\n' 2>/dev/null; w 'sku,v\n42,b\n' --upsert sku; show`, "{sku:42,v:b} {sku:42.0,v:a} {sku:A7,v:a}", nil},
		"CSV text": {`w '{"k":42.0}\n{"k":true}\n{"k":7}'; w 'k,v\n42,b\ntrue,b\n007,b\n' --upsert k; show`,
			"{k:007,v:b} {k:42,v:b} {k:7} {k:true,v:b}", nil},
		"JSON keeps its kinds": {`w '{"k":"42"}\n{"k":7}'; w '{"k":42}\n{"k":"7"}\n{"k":"1"}\n{"k":1}' --upsert k; lakefs cat T | wc -l`, "6", nil},
		"CSV after JSON": {`echo '{"k":"1"} {"k":1}' >a.json; printf 'k,v\n1,c\n' >b.csv; w '' a.json b.csv --upsert k; show`,
			"{k:1,v:c}", []string{"left out 2 rows"}},
	})
}

func TestTextThatIsNotWhatItSeems(t *testing.T) {
	refused := func(input, cause string) scriptCase {
		return scriptCase{`w '{"id":0}'; w '` + input + `' --overwrite; echo $?; show`, "1\n{id:0}", []string{cause}}
	}
	runScripts(t, map[string]scriptCase{
		"a leading NUL":          refused(`\0id,name\n1,ann\n`, "NUL byte"),
		"and an even length":     refused(`\0id,name\n1,anna\n`, "NUL byte"),
		"a second NUL":           refused(`i\0d,name\n1,ann\n`, "NUL byte"),
		"before JSON":            refused(`\0{"id":1}\n`, "NUL byte"),
		"only NULs":              refused(`\0\0\0\0`, "NUL byte"),
		"half a surrogate pair":  refused(`\xff\xfea\0,\0b\0\n\0\x00\xd8,\0x\0\n\0`, "broken UTF-16"),
		"UTF-16 cut short":       refused(`\xff\xfea\0,\0b\0\n\0x\0,\0y`, "broken UTF-16"),
		"a U+FFFD that is meant": {`w '\xff\xfea\0,\0b\0\n\0\xfd\xff,\0x\0\n\0'; show`, "{a:\ufffd,b:x}", nil},
	})
}

func TestCSVSpellings(t *testing.T) {
	const dump, prices, dates = `w 'a\tb\n1\t\\N\n\\N\tx\n' `, `w 'n;p\na;1,50\nb;-1.234,5\nc;12.000\n' `, `w 'id,d\n1,31.01.2026\n2,\n' --partition-by 'day=date(d)' `
	runScripts(t, map[string]scriptCase{
		"nulls are named":    {dump, "", []string{`--null '\N'`}},
		"nulls":              {dump + `--null '\N' --null NA; lakefs cat T`, `{"a":1,"b":null}` + "\n" + `{"a":null,"b":"x"}`, nil},
		"commas are named":   {prices, "", []string{"--decimal-comma"}},
		"commas":             {prices + `--decimal-comma; show; lakefs cat T --where 'p < 2' | wc -l`, "{n:a,p:1.50} {n:b,p:-1234.5} {n:c,p:12000}\n2", nil},
		"a point among them": {`w 'n;p\na;1,5\nb;2.5\nc;3\n' --decimal-comma; show`, "{n:a,p:1,5} {n:b,p:2.5} {n:c,p:3}", []string{`has "2.5"`}},
		"dates are named":    {dates + `; echo $?`, "1", []string{"--date-format"}},
		"dates":              {dates + `--date-format %d.%m.%Y; lakefs cat T --where day=2026-01-31`, `{"id":1,"d":"2026-01-31"}`, nil},
		"times":              {`w 'a,b\n1/3/26 2:05 PM,20260301\n' --date-format '%D %I:%M %p' --date-format %Y%m%d; show`, "{a:2026-01-03T14:05:00,b:2026-03-01}", nil},
		"impossible dates": {`w 'id,d\n1,01.03.2026\n2,02.03.2026\n3,31.02.2026\n4,01.03.26\n' --date-format %d.%m.%Y --rejects bad; cat bad`,
			"3,31.02.2026\n4,01.03.26", []string{"no date in the format"}},
		"a format that fits nothing": {`w 'id,d\n1,31.01.2026\n' --date-format %m/%d/%Y`, "", []string{"no column fits"}},
		"a format without a year":    {`w '' --date-format dd.mm.yyyy; echo $?`, "2", []string{"needs a year"}},
		"not CSV":                    {`w '{"a":"x"}' --null x`, "", []string{"no input was CSV"}},
	})
}

func TestRejectsDestroyNothing(t *testing.T) {
	inside := func(prepare, name string) scriptCase {
		return scriptCase{`w '{"a":1}'; ` + prepare + ` w 'bad' --rejects ` + name + `; echo $?; show`, "2\n{a:1}", []string{"inside the table"}}
	}
	untouched := func(flags string) scriptCase {
		return scriptCase{`w '{"a":1}'; echo old >bad; w '{}' --rejects bad ` + flags + ` 2>/dev/null; cat bad`, "old", nil}
	}
	runScripts(t, map[string]scriptCase{
		"a data file":     inside("", "T/*.jsonl"),
		"a commit":        inside("", "T/_manifest/*1.json"),
		"a link":          inside("ln -s T/*.jsonl l;", "l"),
		"a hard link":     inside("ln T/*.jsonl l;", "l"),
		"a future commit": inside("ln -s T/_manifest/00000000000000000002.json l;", "l"),
		"a new table":     {`w '{}' --rejects T/bad; echo $?; ls`, "2", []string{"inside the table"}},
		"a wrong format":  untouched("--format xml"),
		"a wrong key":     untouched("--partition-by a"),
		"a lone filter":   untouched("--where a=1"),
		"a clean run":     {`echo old >bad; w '{}' --rejects bad; wc -c <bad`, "0", nil},
		"a pipe":          {`printf '{}\nbad\n' | lakefs write T -q --rejects /dev/stdout | cat`, "bad", []string{"put 1 bad row"}},
	})
}

func TestDoubtfulRequestsAreWarnedOf(t *testing.T) {
	const table = `w '{"origin":"x","amount":1000,"code":"10","ok":true}'; `
	cases := map[string]scriptCase{
		"a delete of all":  {table + `lakefs delete T -q --where 'orign IS NULL'`, "", []string{`"orign"; did you mean "origin"`, "/T --to 1"}},
		"the advice works": {`mkdir "it's a b"; cd it*; ` + table + `eval "$(lakefs delete T -q --where origin=x 2>&1 | sed 's/.*run: //') -q"; lakefs cat T --count`, "1", nil},
		"no input":         {table + `false | lakefs write T -q --overwrite`, "", []string{"the input had no rows", "--to 1"}},
		"an overwrite":     {table + `w '{"a":1}' --overwrite --where 'orign IS NULL'`, "", []string{`"orign"`, "--to 1"}},
		"text by order":    {table + `lakefs cat T --where 'code > 9'`, "", []string{"letter by letter"}},
		"a quoted truth":   {table + `lakefs cat T --where "amount=1 OR NOT ok != 'true'"`, "", []string{"without quotes"}},
		"a sound filter":   {table + `lakefs cat T --where "amount > 990 AND code = 10 AND ok = true AND origin >= a" | wc -l`, "1", nil},
		"a repeat":         {`w '{"a":1}'; w '{"a":2}'; lakefs cat T --at 2 --at 1`, `{"a":1}`, []string{`--at was given more than once`}},
		"another":          {`w 'a;b\n1;2\n' --delimiter , --delimiter ';'`, "", []string{`using ";", not ","`}},
		"sound repeats": {`w '{"a":1,"b":2}' --jobs 1 --jobs 1 --partition-by a --partition-by b --json --json; lakefs cat T --where a=1 --where b=2`,
			`{"a":1,"b":2}`, nil},
		"a size without a unit": {`w '{}' --memory 512`, "", []string{"512 bytes", "512MiB"}},
	}
	for _, command := range []string{"cat", "ls", "plan", "stats", "stats --try-key code", "delete", "compact", "write --overwrite"} {
		cases[command] = scriptCase{table + "lakefs " + command + ` T --where "amount > '990'" >/dev/null </dev/null`, "", []string{`"amount" holds numbers`}}
	}
	runScripts(t, cases)
}

func TestEveryChangeCanBeQuietAndOwnsUpToItsCommit(t *testing.T) {
	const table = `w '{"a":1}\n{"a":2}'; w '{"a":3}\n{"a":4}'; lakefs delete T --where a=4 >/dev/null; mkdir D; echo '{}' | tee in >D/a.jsonl; `
	cases := map[string]scriptCase{}
	for _, command := range []string{"write T in", "delete T --where a=1", "restore T --to 1", "compact T", "repartition T --by a", "vacuum T --retain 0", "import D"} {
		said := []string{"was committed"}
		cases["quiet "+command] = scriptCase{table + "lakefs " + command + " --quiet; echo $?", "0", nil}
		cases["full "+command] = scriptCase{table + "lakefs " + command + " >/dev/full; echo $?", "0", said}
		cases["closed "+command] = scriptCase{table + "mkfifo p; exec 3<>p 4>p 3<&-; lakefs " + command + " --json >&4; echo $?", "0", said}
		if !strings.HasPrefix(command, "write") && !strings.HasPrefix(command, "restore") {
			cases["dry "+command] = scriptCase{table + "lakefs " + command + ` --dry-run --json | grep -o '"dry_run":true'`, `"dry_run":true`, nil}
		}
	}
	runScripts(t, cases)
}

func TestSignalsAfterACommitSaySo(t *testing.T) {
	t.Parallel()
	table := filepath.Join(t.TempDir(), "T")
	// The summary blocks on a full pipe.
	reader, full, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	defer full.Close()
	size, _ := unix.FcntlInt(full.Fd(), unix.F_GETPIPE_SZ, 0)
	_, _ = full.Write(make([]byte, size))
	var stderr strings.Builder
	cmd := harness.Command("write", table)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader("{}"), full, &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for waiting := true; waiting; {
		select {
		case <-ended:
			waiting = false
		case <-time.After(20 * time.Millisecond):
			if _, err := os.Stat(table + "/_manifest/hint"); err == nil {
				_ = cmd.Process.Signal(syscall.SIGTERM)
			}
		}
	}
	if status := cmd.ProcessState.ExitCode(); status != 130 || !strings.Contains(stderr.String(), "version 1 was committed") {
		t.Errorf("got status %d and %q", status, stderr.String())
	}
}

func TestWriteSaysThatItWaitsForATerminal(t *testing.T) {
	t.Parallel()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		testenv.Missing(t, "no terminal: %v", err)
	}
	defer master.Close()
	_ = unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0) // the open below fails if this does
	number, _ := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	_, _ = master.WriteString("{}\n\x04")
	cmd := harness.Command("write", t.TempDir())
	cmd.Stdin = terminal
	if got := harness.Exec(t, cmd); !strings.Contains(got.Stderr, "Ctrl-D") || !strings.Contains(got.Stdout, "wrote 1 row") {
		t.Errorf("got %+v", got)
	}
}

func TestMessagesSayWhatHappened(t *testing.T) {
	t.Parallel()
	runScripts(t, map[string]scriptCase{
		"a header alone in a stream": {`w 'id,name\n' --commit-every 1s; echo $?`, "1", []string{"--format csv"}},
		"a bad row in a stream":      {`w '{}\n{"a":}\n' --commit-every 1s; show`, "{}", []string{"line 2", "--rejects", "!--format"}},
		"NaN":                        {`w '{"a":1}\n{"a": NaN}\n'; echo $?`, "1", []string{"line 2", "NaN and Infinity are not JSON"}},
		"negative infinity":          {`w '{"a":[-Infinity]}\n'; echo $?`, "1", []string{"NaN and Infinity are not JSON"}},
		"an epoch for a timestamp":   {`w '{"t":1767225600}' --table-format delta --types t:timestamp; echo $?`, "1", []string{"takes ISO 8601 text"}},
		"an upsert": {
			`w '{"a":1}\n{"a":2}\n'; printf '{"a":2}\n{"a":3}\n' | lakefs write T --upsert a`,
			"version 2: wrote 2 rows in place of 1; added 2 files, removed 1", nil,
		},
	})
}
