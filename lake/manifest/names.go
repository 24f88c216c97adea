package manifest

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"path"
	"strconv"
	"strings"

	"github.com/lakefs/lakefs/internal/lazy"
)

const (
	logFolder = "_manifest"
	hintName  = logFolder + "/hint"
	turnName  = logFolder + "/turn"

	commitSuffix     = ".json"
	checkpointSuffix = ".checkpoint.json"
	spanSuffix       = ".span.json"
	dataSuffix       = ".jsonl"

	versionWidth = 20
)

func logName(version int64, suffix string) string {
	return fmt.Sprintf("%s/%0*d%s", logFolder, versionWidth, version, suffix)
}

func commitName(version int64) string { return logName(version, commitSuffix) }

// parseLogName is the reverse of logName. It gives no suffix for any other name.
func parseLogName(name string) (version int64, suffix string) {
	base, inLog := strings.CutPrefix(name, logFolder+"/")
	if !inLog || len(base) < versionWidth {
		return 0, ""
	}
	number, err := strconv.ParseUint(base[:versionWidth], 10, 62)
	if err != nil {
		return 0, ""
	}
	return int64(number), base[versionWidth:]
}

// The widths of the parts of names, in digits of base 32.
const (
	clockWidth  = 9
	writerWidth = 5
	serialWidth = 5
	pieceWidth  = 4
	idWidth     = 10
	nonceWidth  = 4
	tagWidth    = 5

	// A place is the part of an order key that a rewrite inherits unchanged.
	placeWidth = clockWidth + writerWidth + serialWidth
	orderWidth = placeWidth + pieceWidth

	digitBits = 5
	base      = 1 << digitBits
)

var (
	dataName = lazy.Regexp(fmt.Sprintf(`^([0-9a-v]{%d})-([0-9a-v]{%d})[0-9a-v]{%d}\.jsonl$`,
		orderWidth, idWidth, nonceWidth+tagWidth))
	lockName = lazy.Regexp(fmt.Sprintf(`^%s/([0-9a-v]{%d})-[0-9a-v]{%d}\.lock$`, logFolder, idWidth, writerWidth))
)

// digits spells the low bits of n in a fixed width, so that text order is
// numeric order.
func digits(n uint64, width int) string {
	text := strconv.FormatUint(n&(1<<(digitBits*width)-1), base)
	return strings.Repeat("0", width-len(text)) + text
}

func randomDigits(width int) string {
	var random [8]byte
	_, _ = rand.Read(random[:]) // never fails
	return digits(binary.LittleEndian.Uint64(random[:]), width)
}

func newLockName(transaction string) string {
	return logFolder + "/" + transaction + "-" + randomDigits(writerWidth) + ".lock"
}

// lockOwner returns the transaction that a lock file belongs to, or "".
func lockOwner(name string) string {
	if match := lockName().FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return ""
}

func newDataName(lakeID, folder, order, transaction string) string {
	stem := path.Join(folder, order+"-"+transaction+randomDigits(nonceWidth))
	return stem + tag(lakeID, stem) + dataSuffix
}

// parseDataName gives empty strings for a name that lakefs would not make.
func parseDataName(name string) (order, transaction string) {
	if match := dataName().FindStringSubmatch(path.Base(name)); match != nil {
		return match[1], match[2]
	}
	return "", ""
}

// tag ties a name to its lake and folder, so that vacuum can tell a writer's
// leftovers from files that someone has copied in.
func tag(lakeID, stem string) string {
	return digits(uint64(crc32.Checksum([]byte(lakeID+"/"+stem), castagnoli)), tagWidth)
}

// taggedFor reports whether a name that parseDataName accepts was made for a lake.
func taggedFor(lakeID, name string) bool {
	stem := name[:len(name)-tagWidth-len(dataSuffix)]
	return name == stem+tag(lakeID, stem)+dataSuffix
}

func (adopter) Owns(name string) bool {
	_, transaction := parseDataName(name)
	return transaction != "" || name == logFolder || strings.HasPrefix(name, logFolder+"/")
}

func (adopter) Unfinished(names []string) func(name string) bool {
	writers := map[string]bool{}
	for _, name := range names {
		writers[lockOwner(name)] = true
	}
	return func(name string) bool {
		_, transaction := parseDataName(name)
		return transaction != "" && writers[transaction]
	}
}
