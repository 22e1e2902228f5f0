package sheet

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
)

// File is a file on disk, or an upload in memory that must never be written to disk.
type File struct {
	Name string // The path, or only a name if Data is set.
	Data []byte
}

// uploadLimits are for a process that serves other requests while it reads a workbook.
var uploadLimits = workbook.Limits{MiB: 100, Cells: 1_500_000}

func (f File) limits() workbook.Limits {
	if f.Data != nil {
		return uploadLimits
	}
	return workbook.DefaultLimits
}

// withContent calls read with the file's content, which must have 1 to maxBytes bytes. Each call opens the file again.
func (f File) withContent(maxBytes int64, read func(*io.SectionReader) error) error {
	var content io.ReaderAt = bytes.NewReader(f.Data)
	size := int64(len(f.Data))
	if f.Data == nil {
		info, err := os.Stat(f.Name)
		if err != nil {
			return errors.Unwrap(err) // The caller adds the path.
		}
		if !info.Mode().IsRegular() {
			return errors.New("is not a regular file")
		}
		file, err := os.Open(f.Name)
		if err != nil {
			return errors.Unwrap(err)
		}
		defer file.Close()
		content = file
		size = info.Size()
	}
	switch {
	case size == 0:
		return i18n.Errorf("is empty")
	case size > maxBytes:
		return i18n.Errorf("is larger than %d MiB: split it", maxBytes>>20)
	}
	return read(io.NewSectionReader(content, 0, size))
}

func (f File) readAll(maxBytes int64) (data []byte, _ error) {
	err := f.withContent(maxBytes, func(content *io.SectionReader) error {
		data = make([]byte, content.Size())
		_, err := io.ReadFull(content, data)
		return err
	})
	return data, err
}
