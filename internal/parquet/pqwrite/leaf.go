package pqwrite

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/lake"
)

const (
	pageBytes   = 256 << 10
	pageEntries = 1 << 17
	// wordPageBytes is for plain values of one width, which compress as well in small
	// pages. Those take less memory, and more of them outlast a delete.
	wordPageBytes = 64 << 10
	// dictionaryBytes bounds a dictionary; later values of the chunk are plain.
	dictionaryBytes = 1 << 20
	// Once its first page has trialValues, a chunk turns plain as soon as they
	// repeat less than values drawn evenly from trialVariety would. From a quarter
	// of those, it does if they repeat less than half as much.
	trialValues  = 4096
	trialVariety = 32 << 10
)

// values encodes the values of one physical kind. Its methods take the slots
// of a vector that are to be stored, and widen an extent to cover them.
type values interface {
	// appendPlain appends the values in the PLAIN encoding.
	appendPlain(plain []byte, v *column.Vector, slots []int32, seen *extent) ([]byte, error)
	// index adds the values to the dictionary and sets their indexes.
	index(indexes []int32, d *dictionary, v *column.Vector, slots []int32, seen *extent) error
}

// leaf builds one stored column, a chunk for each row group. Pages are of
// version 1 and hold plain values or dictionary indexes, which every reader
// supports.
type leaf struct {
	place
	typ      *lake.Type
	physical format.Type
	values   values
	order    order
	crew     crew
	codec    Codec

	dictionary dictionary
	page       openPage
	chunk      openChunk
	// total covers the finished chunks.
	total summary
	// patch is set during PatchGroup, if the leaf has pages to keep.
	patch *patch
}

type openPage struct {
	entries                  int
	definitions, repetitions []uint8
	indexes                  []int32
	plain                    []byte
}

func newLeaf(stored format.SchemaElement, typ *lake.Type, at place) *leaf {
	l := &leaf{place: at, typ: typ, physical: stored.Type.V}
	l.order = orderOf(l.typ, stored)
	if l.physical == format.Int96 {
		l.values = newInt96Values()
	} else if l.physical == format.ByteArray || l.physical == format.FixedLenByteArray && l.typ.Kind != lake.TypeFloat {
		l.values = &byteValues{order: l.order}
	} else {
		l.values = &wordValues{order: l.order, floats: l.typ.Kind == lake.TypeFloat}
	}
	l.startChunk()
	return l
}

func (l *leaf) startChunk() {
	l.chunk, l.page, l.dictionary = openChunk{plain: l.physical == format.Boolean}, openPage{}, newDictionary()
}

// held counts the bytes that the unfinished chunk takes.
func (l *leaf) held() int {
	buffers := cap(l.page.definitions) + cap(l.page.repetitions) + 4*cap(l.page.indexes) + cap(l.page.plain)
	return l.chunk.size + l.chunk.pendingSize + l.dictionary.held() + buffers
}

func (p *openPage) size() int {
	return len(p.definitions) + len(p.repetitions) + 4*len(p.indexes) + len(p.plain)
}

func (p *openPage) reset() {
	*p = openPage{0, p.definitions[:0], p.repetitions[:0], p.indexes[:0], p.plain[:0]}
}

func (l *leaf) pageIsFull() bool {
	if l.patch != nil && l.patch.inside {
		return false
	}
	return l.page.size() >= pageBytes || l.page.entries >= pageEntries ||
		l.physical != format.Boolean && l.order.width > 0 && len(l.page.plain) >= wordPageBytes
}

// add appends whole rows, so that pages begin with a row.
func (l *leaf) add(v *column.Vector, in entries) error {
	l.addLevels(in)
	if err := l.addValues(v, in.slots); err != nil {
		return err
	}
	if l.failsTrial() {
		l.dropDictionary()
	}
	// A page of nulls alone would be plain, and readers expect no indexed page after a plain one.
	if !l.chunk.plain && len(l.page.indexes) == 0 {
		return nil
	}
	full := !l.chunk.plain && len(l.dictionary.plain) >= dictionaryBytes
	if full || l.pageIsFull() {
		if err := l.finishPage(); err != nil {
			return err
		}
	}
	l.chunk.plain = l.chunk.plain || full
	return nil
}

func (l *leaf) failsTrial() bool {
	drawn, variety := float64(len(l.page.indexes)), float64(trialVariety)
	if drawn < trialValues {
		variety *= 2
	}
	return l.chunk.indexedPages == 0 && drawn >= trialValues/4 &&
		float64(l.dictionary.count()) > -variety*math.Expm1(-drawn/variety)
}

func (l *leaf) addLevels(in entries) {
	l.page.entries += in.count
	l.chunk.entries += int64(in.count)
	l.chunk.nulls += int64(in.count - len(in.slots))
	l.page.repetitions = append(l.page.repetitions, in.repetitions...)
	// Definition levels are not spelt out until a page has a null.
	if len(in.slots) == in.count {
		return
	}
	l.spellDefinitions(l.page.entries - in.count)
	for _, level := range in.definitions {
		l.page.definitions = append(l.page.definitions, min(level, l.definition))
	}
}

// spellDefinitions fills the page's definition levels up to count with values
// that are present.
func (l *leaf) spellDefinitions(count int) {
	l.page.definitions = append(l.page.definitions, bytes.Repeat([]byte{l.definition}, count-len(l.page.definitions))...)
}

func (l *leaf) addValues(v *column.Vector, slots []int32) (err error) {
	switch {
	case len(slots) == 0:
		return nil
	case l.chunk.plain:
		l.page.plain, err = l.values.appendPlain(l.page.plain, v, slots, &l.chunk.seen)
		return err
	default:
		l.page.indexes = extend(l.page.indexes, len(slots))
		return l.values.index(l.page.indexes[len(l.page.indexes)-len(slots):], &l.dictionary, v, slots, &l.chunk.seen)
	}
}

// dropDictionary makes the chunk plain. No finished page may use the dictionary.
func (l *leaf) dropDictionary() {
	plain := make([]byte, 0, l.plainSize())
	for _, index := range l.page.indexes {
		plain = append(plain, l.dictionary.entry(index)...)
	}
	l.page.plain, l.page.indexes, l.dictionary, l.chunk.plain = plain, nil, newDictionary(), true
}

// plainSize returns the size of the page's indexed values when spelt out.
func (l *leaf) plainSize() (size int) {
	for _, index := range l.page.indexes {
		size += len(l.dictionary.entry(index))
	}
	return size
}

// dropUnlessSmaller drops the dictionary unless the first page is clearly smaller
// with it. A narrow lead would be lost, since plain values compress better.
func (l *leaf) dropUnlessSmaller() {
	if l.chunk.indexedPages > 0 || len(l.page.indexes) == 0 {
		return
	}
	indexed := len(l.dictionary.plain) + len(l.page.indexes)*bits.Len(uint(l.dictionary.count()))/8
	if plain := l.plainSize(); indexed >= plain-plain/4 {
		l.dropDictionary()
	}
}

func (l *leaf) finishPage() error {
	if l.page.entries == 0 {
		return nil
	}
	l.dropUnlessSmaller()
	if err := l.settle(); err != nil {
		return err
	}
	header := dataPageHeader{
		NumValues: int32(l.page.entries), Encoding: format.Plain,
		DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
	}
	if len(l.page.indexes) > 0 {
		header.Encoding = format.RLEDictionary
		l.chunk.indexedPages++
	} else {
		l.chunk.plainPages++
	}
	packer := newPacker(l.codec)
	if err := l.encodePage(packer); err != nil {
		return err
	}
	rows := l.page.entries
	if l.repetition > 0 {
		rows = bytes.Count(l.page.repetitions, []byte{0})
	}
	l.chunk.pageRows = append(l.chunk.pageRows, rows)
	l.chunk.pendingSize = len(packer.body)
	l.chunk.pending = l.crew.pack(packer, pageHeader{Type: format.DataPage, Data: &header})
	l.page.reset()
	return nil
}

// encodePage puts the page's levels and values into the packer's body.
func (l *leaf) encodePage(p *packer) (err error) {
	p.body = p.body[:0]
	if l.repetition > 0 {
		if err := p.addLevels(l.page.repetitions, l.repetition); err != nil {
			return err
		}
	}
	if l.definition > 0 {
		l.spellDefinitions(l.page.entries)
		if err := p.addLevels(l.page.definitions, l.definition); err != nil {
			return err
		}
	}
	switch {
	case len(l.page.indexes) > 0:
		p.scratch, err = new(rle.DictionaryEncoding).EncodeInt32(p.scratch, l.page.indexes)
		p.body = append(p.body, p.scratch...)
	case l.physical == format.Boolean:
		p.body = appendBits(p.body, l.page.plain)
	default:
		p.body = append(p.body, l.page.plain...)
	}
	return err
}

func (p *packer) addLevels(levels []uint8, greatest uint8) (err error) {
	encoding := rle.Encoding{BitWidth: bits.Len8(greatest)}
	p.scratch, err = encoding.EncodeLevels(p.scratch, levels)
	p.body = append(binary.LittleEndian.AppendUint32(p.body, uint32(len(p.scratch))), p.scratch...)
	return err
}

// appendBits packs bytes of 0 or 1 eight to a byte, the first in the lowest bit.
func appendBits(packed, flags []byte) []byte {
	for group := range slices.Chunk(flags, 8) {
		var word byte
		for i, flag := range group {
			word |= flag << i
		}
		packed = append(packed, word)
	}
	return packed
}

// extend lengthens a slice by n elements of any value.
func extend[T any](s []T, n int) []T {
	if need := len(s) + n; need > cap(s) {
		s = slices.Grow(s, max(need, 2*cap(s))-len(s))
	}
	return s[:len(s)+n]
}
