package workbook

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
)

// Book is an XLSX workbook, held in memory as it was saved.
type Book struct {
	Tabs []Tab

	limits             Limits
	archive            *zip.Reader
	parts              map[string]*zip.File // Keyed by normalizePartName.
	mainPart           string               // The name of the part that lists the sheets.
	sharedStrings      []string
	formats            formats
	recalculatesOnLoad bool // The workbook sets fullCalcOnLoad, so the stored values of its formulas may be placeholders.
}

// Tab is an entry in the workbook's list of sheets.
type Tab struct {
	Name   string
	Hidden bool

	part string
}

// Open reads the metadata, styles and shared strings of an XLSX file. Book.ReadSheet reads the cells.
func (l Limits) Open(data []byte) (*Book, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, newDamageError(err)
	}
	book := &Book{limits: l, archive: archive, parts: map[string]*zip.File{}}
	maxBytes := uint64(l.MiB) << 20 //nolint:gosec // It is positive.
	var uncompressedBytes uint64    // archive/zip fails if a part exceeds its declared size, so the declared sizes can be trusted.
	for _, file := range archive.File {
		uncompressedBytes += min(file.UncompressedSize64, maxBytes+1)
		if uncompressedBytes > maxBytes {
			return nil, l.newByteLimitError()
		}
		if _, err := file.OpenRaw(); err != nil { // ColumnAddition.Write must be able to copy every part.
			return nil, newDamageError(err)
		}
		book.parts[normalizePartName(file.Name)] = file
	}
	if err := book.readMetadata(); err != nil {
		return nil, newDamageError(err)
	}
	return book, nil
}

func normalizePartName(name string) string {
	return strings.ToLower(path.Join("/", strings.ReplaceAll(name, `\`, "/")))
}

func (b *Book) scanPart(part string, visit func(*xmlScanner, xml.Token) error) error {
	if b.parts[part] == nil {
		return fmt.Errorf("%.80q is missing", part)
	}
	source, err := b.parts[part].Open()
	if err != nil {
		return err
	}
	defer source.Close()
	s := &xmlScanner{source: source}
	return s.scan(func(token xml.Token) error { return visit(s, token) })
}

// scanElements calls visit with each start tag of part. It is for the small parts, whose data is all in attributes.
func (b *Book) scanElements(part string, visit func(*xmlScanner, xml.StartElement)) error {
	const maxElements = 1_000_000
	count := 0
	return b.scanPart(part, func(s *xmlScanner, token xml.Token) error {
		if element, ok := token.(xml.StartElement); ok {
			visit(s, element)
			count++
		}
		if count > maxElements {
			return fmt.Errorf("%.80q has more than %d entries", part, maxElements)
		}
		return nil
	})
}

// relationship refers from one part to another. kind is the last segment of its type URI, which is the same in strict and transitional
// OOXML.
type relationship struct{ id, kind, part string }

func (b *Book) readRelationships(part string) (relationships []relationship, _ error) {
	dir, name := path.Split(part)
	relationshipsPart := dir + "_rels/" + name + ".rels"
	if b.parts[relationshipsPart] == nil {
		return nil, nil
	}
	err := b.scanElements(relationshipsPart, func(_ *xmlScanner, element xml.StartElement) {
		target := getAttribute(element, "Target")
		if !strings.HasPrefix(target, "/") {
			target = dir + target
		}
		relationships = append(relationships, relationship{
			id:   getAttribute(element, "Id"),
			kind: path.Base(getAttribute(element, "Type")),
			part: normalizePartName(target),
		})
	})
	return relationships, err
}

func (b *Book) readMetadata() error {
	packageRelationships, err := b.readRelationships("/")
	if err != nil {
		return err
	}
	for _, related := range packageRelationships {
		if related.kind == "officeDocument" {
			b.mainPart = related.part
		}
	}
	if b.mainPart == "" {
		return errors.New("it has no list of sheets")
	}

	relationships, err := b.readRelationships(b.mainPart)
	if err != nil {
		return err
	}
	partsByID := map[string]string{}
	for _, related := range relationships {
		partsByID[related.id] = related.part
		if err := b.readSharedPart(related); err != nil {
			return err
		}
	}
	return b.scanElements(b.mainPart, func(s *xmlScanner, element xml.StartElement) {
		switch {
		case s.isIn("sheets", "sheet"):
			state := getAttribute(element, "state")
			b.Tabs = append(b.Tabs, Tab{
				Name:   unescape(getAttribute(element, "name")),
				Hidden: state != "" && state != "visible",
				part:   partsByID[getAttribute(element, "id")],
			})
		case s.isIn("workbook", "workbookPr"):
			b.formats.uses1904Epoch = isTrue(getAttribute(element, "date1904"))
		case s.isIn("workbook", "calcPr"):
			b.recalculatesOnLoad = isTrue(getAttribute(element, "fullCalcOnLoad"))
		}
	})
}

// readSharedPart reads the target of related if it is the first part with shared strings or with styles.
func (b *Book) readSharedPart(related relationship) error {
	switch {
	case b.parts[related.part] == nil:
		return nil
	case related.kind == "sharedStrings" && b.sharedStrings == nil:
		return b.readSharedStrings(related.part)
	case related.kind == "styles" && b.formats.idsByStyle == nil:
		return b.scanElements(related.part, b.readStyle)
	}
	return nil
}

func (b *Book) readStyle(s *xmlScanner, element xml.StartElement) {
	id, _ := strconv.Atoi(getAttribute(element, "numFmtId"))
	switch {
	case s.isIn("numFmts", "numFmt"):
		b.formats.define(id, getAttribute(element, "formatCode"))
	case s.isIn("cellXfs", "xf"):
		b.formats.idsByStyle = append(b.formats.idsByStyle, id)
	}
}

func (b *Book) readSharedStrings(part string) error {
	var text []byte
	return b.scanPart(part, func(s *xmlScanner, token xml.Token) error {
		if data, ok := token.(xml.CharData); ok && s.isInString() {
			text = append(text, data...)
		} else if _, ok := token.(xml.EndElement); ok && s.isIn("si") {
			b.sharedStrings = append(b.sharedStrings, unescape(string(text)))
			text = text[:0]
		}
		if len(b.sharedStrings) > b.limits.Cells {
			return b.limits.newCellLimitError()
		}
		return nil
	})
}
