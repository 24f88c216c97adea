package proc

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/lakefs/lakefs/internal/lazy"
)

// A line of /proc/locks that starts with "->" is of a process that waits.
var (
	flockLine  = lazy.Regexp(`(?m)^\d+: FLOCK +\w+ +READ +(\d+) `)
	subcommand = lazy.Regexp(`^[a-z]+$`)
)

// Lockers returns the other processes that have a shared lock on something in a
// folder, whose path has no links. Hidden are those with locks whose files this
// process may not see.
func Lockers(folder string) (lockers, hidden []int) {
	locks, _ := os.ReadFile("/proc/locks")
	var ids []int
	for _, match := range flockLine().FindAllSubmatch(locks, -1) {
		if id, _ := strconv.Atoi(string(match[1])); id != os.Getpid() {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		open := "/proc/" + strconv.Itoa(id) + "/fd/"
		descriptors, err := os.ReadDir(open)
		if errors.Is(err, fs.ErrPermission) {
			hidden = append(hidden, id)
		}
		if slices.ContainsFunc(descriptors, func(descriptor fs.DirEntry) bool {
			path, _ := os.Readlink(open + descriptor.Name())
			return strings.HasPrefix(path, folder+"/") && bytes.Contains(read(id, "fdinfo/"+descriptor.Name()), []byte("FLOCK"))
		}) {
			lockers = append(lockers, id)
		}
	}
	return lockers, hidden
}

// Command returns a process's name, and for lakefs its command. Other arguments may be secret.
func Command(id int) string {
	name := string(bytes.TrimSpace(read(id, "comm")))
	if args := strings.Split(string(read(id, "cmdline")), "\x00"); name == "lakefs" && len(args) > 1 && subcommand().MatchString(args[1]) {
		return name + " " + args[1]
	}
	return name
}
