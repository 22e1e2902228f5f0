package filejob

import (
	"cmp"
	"slices"
	"unique"

	"github.com/google/uuid"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

// Invalid is the status of a row that has no valid identity.
const Invalid = "invalid"

// storedResult is zero until its identity has a final result.
type storedResult struct {
	id    uuid.UUID
	final unique.Handle[finalResult] // Interned, because there are few distinct values.
}

type finalResult struct {
	status, verdict, detail, failure, message string
	simulated                                 bool
}

const invalidatedMessage i18n.Text = "An operator has revoked the verdict. Verify this row again."

// storeResults stores the results of the admitted items that have finished since it was last called.
func (j *Job) storeResults(b *batch) (doneCount, newCount int) {
	for index, item := range b.items {
		stored := &j.results[b.offset+index]
		if b.states[index] != admitted || !isFinished(item) || *stored != (storedResult{}) {
			continue
		}
		stored.id, _ = uuid.Parse(item.ID) // A rejected item has none.
		stored.final = unique.Make(newFinalResult(item))
		doneCount++
		if item.Source == client.SourceNew {
			newCount++
		}
	}
	return doneCount, newCount
}

func newFinalResult(item client.Verification) finalResult {
	switch {
	case !item.InvalidatedAt.IsZero():
		return finalResult{status: string(client.Failed), failure: "invalidated", message: string(invalidatedMessage)}
	case item.Error != nil:
		return finalResult{status: string(client.Failed), failure: item.Error.Code, message: item.Error.Message}
	}
	return finalResult{status: string(item.Status), verdict: string(item.Verdict), detail: item.Detail, simulated: item.Simulated}
}

// Counts maps a verdict, a status or a failure's message to a number of rows or identities.
type Counts map[string]int

// Total returns the sum of the counts.
func (c Counts) Total() (total int) {
	for _, count := range c {
		total += count
	}
	return total
}

// CountIdentities counts the identities that have a final result by verdict or else by status, and the failed ones by message.
func (j *Job) CountIdentities() (byOutcome, byFailure Counts) {
	byOutcome, byFailure = Counts{}, Counts{}
	for _, stored := range j.results {
		if stored == (storedResult{}) {
			continue
		}
		final := stored.final.Value()
		byOutcome[cmp.Or(final.verdict, final.status)]++
		if final.failure != "" {
			byFailure[final.message]++
		}
	}
	return byOutcome, byFailure
}

// HasSimulated reports whether the simulator gave any of the job's verdicts.
func (j *Job) HasSimulated() bool {
	return slices.ContainsFunc(j.results, func(stored storedResult) bool { return stored != storedResult{} && stored.final.Value().simulated })
}

// NewResultFunc returns the function that gives each row its result, after Verify or Collect, and adds the row to rowCounts.
// In English it uses the API's own codes, which programs read.
func (j *Job) NewResultFunc(lang i18n.Lang, rowCounts Counts) func(sheet.Row) sheet.Result {
	return func(row sheet.Row) sheet.Result {
		final, id, rowErr := j.findResult(row)
		rowCounts[cmp.Or(final.verdict, final.status)]++
		result := sheet.Result{Status: final.status, Verdict: final.verdict, Detail: final.detail, VerificationID: id}
		if final.simulated {
			result.Simulated = lang.Cell("true")
		}
		switch {
		case rowErr != nil && lang == i18n.English:
			result.Error = rowErr.Error()
		case rowErr != nil:
			result.Error = lang.Error(rowErr)
		case final.failure != "" && lang == i18n.English:
			result.Error = final.failure + ": " + final.message
		default:
			result.Error = lang.T(final.message)
		}
		if lang != i18n.English {
			result.Status = lang.Code(final.status)
			result.Verdict = lang.Code(final.verdict)
			result.Detail = lang.Detail(final.detail)
		}
		return result
	}
}

var (
	errRowChanged  = i18n.Errorf("the row changed while the file was being verified")
	errNotFinished = i18n.Errorf("the job was stopped before this row had a result")
)

// findResult looks up row by its identity and not by its row number, so that it cannot get another row's verdict if the file has
// changed.
func (j *Job) findResult(row sheet.Row) (_ finalResult, id string, rowErr error) {
	index, isKnown := j.indexes[row.Identity.Pack()]
	switch {
	case row.Err != nil:
		return finalResult{status: Invalid}, "", row.Err
	case !isKnown:
		return finalResult{status: string(client.Failed)}, "", errRowChanged
	case j.results[index] == storedResult{}:
		return finalResult{status: string(client.Failed)}, "", errNotFinished
	case j.results[index].id != uuid.Nil:
		id = j.results[index].id.String()
	}
	return j.results[index].final.Value(), id, nil
}
