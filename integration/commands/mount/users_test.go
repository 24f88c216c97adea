package mount

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/lakefs/lakefs/integration/internal/harness"
	"github.com/lakefs/lakefs/internal/testkit/testenv"
)

// newSandbox returns a folder that every user can enter. It holds the lake "lake",
// a copy of lakefs in bin, and the folder "mnt", which belongs to user 65534.
func newSandbox(t *testing.T) string {
	t.Helper()
	harness.NeedFUSE(t)
	testenv.Tool(t, "setpriv")
	if exec.Command("unshare", "--mount", "true").Run() != nil {
		t.Skip("this needs root, with mount namespaces")
	}
	folder := testenv.Must(os.MkdirTemp("/tmp", "lakefs-users-"))
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	harness.Shell(t, folder, `mkdir bin mnt state; cp "$1" bin/lakefs; cp -r "$2" lake; chmod -R a+rX .; chown 65534 mnt state`,
		harness.Binary(), newLake(t, rowsIn(1, "a")+strings.Repeat(rowsIn(2, "b"), 20_000)))
	return folder
}

// In a private mount namespace, /dev holds a FUSE node of the test's own. The
// namespace lets go of other tests' mounts, which would otherwise outlive them.
const namespacePrelude = `
	awk '$3 ~ /^fuse/ { print $2 }' /proc/self/mounts | xargs -r -n 1 umount -lc 2>&- || true
	mount -t tmpfs -o mode=755 none /dev; mknod -m 666 /dev/null c 1 3; mknod -m 666 /dev/fuse c 10 229
	export PATH="$PWD/bin:/usr/sbin:/usr/bin:/sbin:/bin" XDG_STATE_HOME="$PWD/state"
	user() { setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; }
	trap 'umount -l mnt 2>&- || true' EXIT
`

func inNamespace(t *testing.T, sandbox, script string) harness.Result {
	t.Helper()
	cmd := exec.Command("unshare", "--mount", "--propagation", "private", "bash", "-euo", "pipefail", "-c", namespacePrelude+script)
	cmd.Dir = sandbox
	return harness.Exec(t, cmd)
}

func TestAnOrdinaryUserMounts(t *testing.T) {
	testenv.Tool(t, "fusermount3")
	got := inNamespace(t, newSandbox(t), `
		mv lake 'odd, \lake'
		user lakefs mount --daemon odd* mnt
		user grep -rh n mnt | wc -l
		user findmnt -no FSTYPE,VFS-OPTIONS mnt | cut -d, -f1
		user lakefs unmount mnt
		user lakefs run odd* -- sh -c 'cat */* | wc -l'

		setpriv --reuid 65534 --regid 65534 --clear-groups lakefs mount odd* mnt & daemon=$!
		until user test -d mnt/part=a; do kill -0 $daemon; sleep 0.01; done
		{ kill -9 $daemon; wait $daemon; } 2>&- || true
		user lakefs mount --daemon odd* mnt
		user ls mnt
		lakefs unmount mnt
		findmnt mnt || cat state/lakefs/mount.log`)
	expect(t, "result", got, harness.Result{Stdout: "20001\nfuse.lakefs ro\n20001\npart=a\npart=b\n"})
}

func TestAdviceWhenFUSEIsMissing(t *testing.T) {
	testenv.Tool(t, "fusermount3")
	sandbox := newSandbox(t)
	for script, advice := range map[string]string{
		`rm /dev/fuse; lakefs mount lake mnt`:                                             "modprobe fuse",
		`chmod 600 /dev/fuse; user lakefs run lake -- true`:                               "chmod 666 /dev/fuse",
		`setpriv --bounding-set -sys_admin lakefs mount --daemon lake mnt`:                "--cap-add SYS_ADMIN",
		`user --no-new-privs lakefs mount lake mnt`:                                       "must be setuid root",
		`mount --bind /dev/null /etc/fuse.conf; user lakefs mount --allow-other lake mnt`: `add the line "user_allow_other"`,
		`mount --bind /dev/null "$(which fusermount3)"; user lakefs mount lake mnt`:       "apt install fuse3",
	} {
		if got := inNamespace(t, sandbox, script); got.Status != 1 || !strings.Contains(got.Stderr, advice) {
			t.Errorf("%s: got %+v, want advice with %q", script, got, advice)
		}
	}
}

func TestAFailedMountRemovesOnlyTheFoldersThatItMade(t *testing.T) {
	got := inNamespace(t, newSandbox(t), `
		rm /dev/fuse
		for folder in mnt mnt/new/inner; do lakefs mount lake $folder 2>&1 | grep -c modprobe || true; done
		find mnt`)
	expect(t, "result", got, harness.Result{Stdout: "1\n1\nmnt\n"})
}

func TestAnFstabLine(t *testing.T) {
	sandbox := newSandbox(t)
	if !exists("/sbin/mount.fuse3") {
		testenv.Missing(t, "mount.fuse3 is not installed")
	}
	got := inNamespace(t, sandbox, `
		mount --bind bin /usr/local/bin
		echo "$PWD/lake $PWD/mnt fuse.lakefs ro,_netdev,nofail,x-systemd.automount,allow_other,linger=1m,cache_size=1GiB 0 0" >fstab
		mount --fstab fstab -a
		mount --fstab fstab -a
		findmnt -no FSTYPE mnt
		user grep -rh n mnt | wc -l
		umount mnt
		! mount -t fuse.lakefs -o no_such_option lake mnt`)
	if got.Status != 0 || got.Stdout != "fuse.lakefs\n20001\n" || !strings.Contains(got.Stderr, "no-such-option") {
		t.Errorf("got %+v", got)
	}
}

func TestUnmountDoesNotWaitForAnotherNamespace(t *testing.T) {
	got := inNamespace(t, newSandbox(t), `
		lakefs mount --daemon lake mnt
		mkfifo started; unshare --mount sh -c 'echo >started; exec sleep 600' >&- 2>&- & other=$!
		trap 'kill $other' EXIT; read -r <started
		lakefs unmount mnt`)
	expect(t, "result", got, harness.Result{})
}

// grant gives a path an ACL: that of mode 0700, and one more entry.
func grant(t *testing.T, path string, tag, bits uint16, id uint32) {
	t.Helper()
	type entry struct {
		Tag, Bits uint16
		ID        uint32
	}
	const owner, group, mask, others = 0x01, 0x04, 0x10, 0x20
	entries := []entry{{Tag: owner, Bits: 7}, {tag, bits, id}, {Tag: group}, {Tag: mask, Bits: 7}, {Tag: others}}
	if tag > group {
		entries[1], entries[2] = entries[2], entries[1]
	}
	acl := testenv.Must(binary.Append([]byte{2, 0, 0, 0}, binary.LittleEndian, entries))
	if err := unix.Setxattr(path, "system.posix_acl_access", acl, 0); err != nil {
		t.Skipf("no ACLs here: %v", err)
	}
}

func TestAllowOtherFollowsTheTablesPermissions(t *testing.T) {
	const namedUser, namedGroup = 0x02, 0x08
	sandbox := newSandbox(t)
	harness.Shell(t, sandbox, "mkdir above; mv lake above")
	above, table := filepath.Join(sandbox, "above"), filepath.Join(sandbox, "above", "lake")
	mount, public := filepath.Join(sandbox, "mnt"), filepath.Join(sandbox, "public")
	harness.Run(t, "mount", "--daemon", "--allow-other", table, mount)
	defer harness.Run(t, "unmount", mount)
	harness.Run(t, "mount", "--daemon", "--allow-other", "--ignore-permissions", table, public)
	defer harness.Run(t, "unmount", public)
	file := strings.TrimPrefix(paths(t, mount)[0], mount)
	succeeds := func(args ...string) bool {
		return exec.Command("setpriv", append([]string{"--reuid", "4000", "--regid", "4000", "--groups", "4001"}, args...)...).Run() == nil
	}
	shell := func(script string) func(*testing.T) {
		return func(t *testing.T) { harness.Shell(t, sandbox, script) }
	}
	for _, c := range []struct {
		name        string
		change      func(*testing.T)
		list, reads bool
	}{
		{"open to all", shell("true"), true, true},
		{"a closed table", shell("chmod 750 above/lake"), false, false},
		{"a closed ancestor", shell("chmod 700 above"), false, false},
		{"an ancestor that can only be crossed", shell("chmod 711 above"), true, true},
		{"its owner", shell("chown 4000 above/lake; chmod 700 above/lake"), true, true},
		{"a supplementary group", shell("chgrp 4001 above; chmod 750 above"), true, true},
		{"a group that is shut out", shell("chgrp 4001 above; chmod 705 above"), false, false},
		{"a closed file", shell("chmod 600 above/lake/part=a/*"), true, false},
		{"an ACL for the user", func(t *testing.T) { grant(t, table, namedUser, 5, 4000) }, true, true},
		{"an ACL for a group", func(t *testing.T) { grant(t, above, namedGroup, 1, 4001) }, true, true},
		{"an ACL for another", func(t *testing.T) { grant(t, table, namedUser, 7, 4002) }, false, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, path := range []string{above, table} {
				_ = unix.Removexattr(path, "system.posix_acl_access")
			}
			harness.Shell(t, sandbox, "chown -R 0:0 above; chmod -R u=rwX,go=rX above")
			c.change(t)
			// The owner's reads leave names and pages in the kernel's cache.
			harness.Shell(t, mount, "cat */* .versions/1/*/* | wc")
			expect(t, "reading the table itself", succeeds("cat", table+file), c.reads)
			for _, top := range []string{mount, mount + "/.versions/1"} {
				expect(t, "ls", succeeds("ls", top), c.list)
				expect(t, "stat", succeeds("stat", top+file), c.list)
				expect(t, "cat", succeeds("cat", top+file), c.reads)
				expect(t, "test -r", succeeds("test", "-r", top+file), c.reads)
			}
			expect(t, "with --ignore-permissions", succeeds("cat", public+file), true)
		})
	}
}
