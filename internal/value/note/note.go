// Package note holds the reference and the purpose that a client attaches to a request.
package note

import "strings"

// Note is a reference and a purpose, separated by a space. Neither part contains a space.
type Note string

// New joins reference and purpose. The note is empty if both are.
func New(reference, purpose string) Note {
	return Note(strings.TrimSuffix(reference+" "+purpose, " "))
}

// Reference returns the client's order or consent number.
func (n Note) Reference() string {
	reference, _ := n.Split()
	return reference
}

// Purpose returns the reason for the request.
func (n Note) Purpose() string {
	_, purpose := n.Split()
	return purpose
}

// Split is the inverse of New.
func (n Note) Split() (reference, purpose string) {
	reference, purpose, _ = strings.Cut(string(n), " ")
	return reference, purpose
}
