package workbook

import (
	"encoding/binary"
	"errors"
	"math"
	"unicode/utf16"
)

// The ids of the BIFF8 records that affect values, named as in Microsoft's specification [MS-XLS].
const (
	recordBOF        = 0x0809
	recordEOF        = 0x000A
	recordContinue   = 0x003C
	recordFilePass   = 0x002F
	recordDate1904   = 0x0022
	recordFormat     = 0x041E
	recordXF         = 0x00E0
	recordBoundSheet = 0x0085
	recordSST        = 0x00FC
	recordRow        = 0x0208
	recordMergeCells = 0x00E5
	recordLabelSST   = 0x00FD
	recordLabel      = 0x0204
	recordRString    = 0x00D6
	recordNumber     = 0x0203
	recordRK         = 0x027E
	recordMulRK      = 0x00BD
	recordBoolErr    = 0x0205
	recordFormula    = 0x0006
	recordString     = 0x0207
)

var errTruncated = errors.New("a record is truncated")

// record is a BIFF record with its Continue records, one fragment each. Reading past its end returns zeros and sets isTruncated.
type record struct {
	id          int
	fragments   [][]byte
	isTruncated bool
}

// readRecord returns the first record of stream, and the bytes that follow it.
func readRecord(stream []byte) (r *record, rest []byte, _ error) {
	const headerSize = 4
	for r == nil || (len(stream) >= headerSize && binary.LittleEndian.Uint16(stream) == recordContinue) {
		if len(stream) < headerSize {
			return nil, nil, errTruncated
		}
		end := headerSize + int(binary.LittleEndian.Uint16(stream[2:]))
		if len(stream) < end {
			return nil, nil, errTruncated
		}
		if r == nil {
			r = &record{id: int(binary.LittleEndian.Uint16(stream))}
		}
		r.fragments = append(r.fragments, stream[headerSize:end])
		stream = stream[end:]
	}
	return r, stream, nil
}

func (r *record) isAtEnd() bool {
	for len(r.fragments) > 0 && len(r.fragments[0]) == 0 {
		r.fragments = r.fragments[1:]
	}
	return len(r.fragments) == 0
}

// readUint reads a little-endian integer of size bytes, at most eight.
func (r *record) readUint(size int) (n uint64) {
	for i := range size {
		if r.isTruncated || r.isAtEnd() {
			r.isTruncated = true
			return 0
		}
		n |= uint64(r.fragments[0][0]) << (8 * i)
		r.fragments[0] = r.fragments[0][1:]
	}
	return n
}

// readInt reads a little-endian unsigned integer of size bytes, at most four.
func (r *record) readInt(size int) int { return int(r.readUint(size)) } //nolint:gosec // The value has at most 32 bits.

func (r *record) skip(n int) {
	for ; n > 0 && !r.isTruncated; n-- {
		r.readUint(1)
	}
}

// readString reads a string whose length prefix has lengthSize bytes.
func (r *record) readString(lengthSize int) string {
	const wide, hasPhonetics, hasRuns = 1, 4, 8
	length := r.readInt(lengthSize)
	flags := r.readInt(1)
	trailingBytes := 0
	if flags&hasRuns != 0 {
		trailingBytes += 4 * r.readInt(2)
	}
	if flags&hasPhonetics != 0 {
		trailingBytes += r.readInt(4)
	}

	var units []uint16
	for len(units) < length && !r.isTruncated {
		if len(r.fragments[0]) == 0 { // Each fragment starts with its own flags, which give the size of its characters.
			flags = r.readInt(1)
		}
		units = append(units, uint16(r.readUint(1+flags&wide))) //nolint:gosec // It has two bytes at most.
	}
	r.skip(trailingBytes)
	return string(utf16.Decode(units))
}

// readRKNumber reads an RK value: an integer or the top 30 bits of a float64, optionally multiplied by 100.
func (r *record) readRKNumber() float64 {
	const hundredths, integer = 1, 2
	bits := r.readUint(4)
	value := math.Float64frombits(bits &^ 3 << 32)
	if bits&integer != 0 {
		value = float64(int32(bits) >> 2) //nolint:gosec // It is signed.
	}
	if bits&hundredths != 0 {
		value /= 100
	}
	return value
}
