package mountpoint

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/lakefs/lakefs/internal/lazy"
)

// A mount's socket is an abstract one: it has no file, and ends with its process.
const socketPrefix = "@lakefs-mount/"

var socketLine = lazy.Regexp(`(?m) (` + socketPrefix + `(\d+:\d+)/(\d+)/\w+)$`)

// Socket is where a mount's process describes itself.
type Socket struct {
	Address string
	PID     int
	device  string
}

// Listen makes the mount's socket.
func (m Mount) Listen() (*net.UnixListener, error) {
	name := fmt.Sprintf("%s%s/%d/%s", socketPrefix, m.device, os.Getpid(), rand.Text())
	return net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: name})
}

// Sockets returns those of the mounts in this network namespace.
func Sockets() (sockets []Socket, err error) {
	table, err := os.ReadFile("/proc/net/unix")
	for _, match := range socketLine().FindAllStringSubmatch(string(table), -1) {
		pid, _ := strconv.Atoi(match[3])
		sockets = append(sockets, Socket{Address: match[1], PID: pid, device: match[2]})
	}
	// Each connection has a line too.
	slices.SortFunc(sockets, func(a, b Socket) int { return cmp.Compare(a.Address, b.Address) })
	return slices.Compact(sockets), err
}

// Mount returns what the mount table says of the socket's mount, if anything.
func (s Socket) Mount() (folder, source string) {
	mounts, _ := All()
	for _, mount := range mounts {
		if mount.device == s.device {
			return mount.Folder, mount.source
		}
	}
	return "", ""
}

// Peer returns the process and the user at the other end of a connection.
func Peer(connection *net.UnixConn) (peer *unix.Ucred, err error) {
	raw, err := connection.SyscallConn()
	if err != nil {
		return nil, err
	}
	controlErr := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return peer, cmp.Or(controlErr, err)
}
