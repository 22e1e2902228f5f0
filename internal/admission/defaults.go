package admission

import (
	"cmp"
	"time"

	"github.com/verifyonce/verifyonce/internal/value/note"
)

// Defaults are a client's values for the fields that a request omits.
type Defaults struct {
	Purpose  string
	Deadline time.Duration
}

func (s *Service) applyDefaults(caller Caller, items []Item) {
	defaults := s.Settings().Defaults[caller.Client]
	for index := range items {
		request := &items[index].Request
		request.Deadline = cmp.Or(request.Deadline, defaults.Deadline)
		if defaults.Purpose != "" && request.Note.Purpose() == "" {
			request.Note = note.New(request.Note.Reference(), defaults.Purpose)
		}
	}
}
