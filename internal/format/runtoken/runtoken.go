// Package runtoken names the application of a streaming writer that was given no
// token. Its tokens settle what became of its own commits, and mean nothing once
// that run has ended, so a format need not carry them on.
package runtoken

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"time"

	"github.com/lakefs/lakefs/internal/lazy"
)

var name = lazy.Regexp(`^lakefs-stream-(\d{1,15})-[A-Z2-7]{26,}$`)

// NewApp returns a name that no other run has.
func NewApp() string { return fmt.Sprintf("lakefs-stream-%d-%s", time.Now().UnixMilli(), rand.Text()) }

// Began reports whether a name is from NewApp, and when that was called.
func Began(app string) (time.Time, bool) {
	match := name().FindStringSubmatch(app)
	if match == nil {
		return time.Time{}, false
	}
	millis, _ := strconv.ParseInt(match[1], 10, 64) // the pattern admits only numbers that fit
	return time.UnixMilli(millis), true
}
