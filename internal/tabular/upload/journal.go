package upload

import (
	"context"
	"strconv"
	"strings"

	"github.com/verifyonce/verifyonce/client"
)

// journal is a job's filejob.Journal.
type journal struct {
	store     store
	submitter submitter
	jobID     string
}

func (u *Uploads) newJournal(job Job) journal { return journal{u.store, u.newSubmitter(job), job.ID} }

func formatEntriesField(offset int) string { return "ids:" + strconv.Itoa(offset) }

func (j journal) Load(ctx context.Context, offset int) ([]string, error) {
	entries, err := j.store.readField(ctx, j.jobID, formatEntriesField(offset))
	return strings.Split(entries, " "), err
}

func (j journal) Save(ctx context.Context, offset int, entries []string) error {
	return j.store.update(ctx, j.jobID, "", formatEntriesField(offset), strings.Join(entries, " "))
}

func (j journal) FindAdmitted(ctx context.Context, requests []client.Request) ([]string, error) {
	items := newItems(requests)
	err := j.submitter.admission.FindAdmitted(ctx, j.submitter.caller, items)
	ids := make([]string, len(items))
	for index, item := range items {
		ids[index] = string(item.ID)
	}
	return ids, err
}
