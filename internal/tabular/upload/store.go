package upload

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
	"github.com/verifyonce/verifyonce/internal/value/money"
)

// The sorted set "jobs" has the ids by expiry. Each job is the hash "job:ID", which expires a day after its upload:
//
//	client, size, status  plain
//	details               sealed: Details in JSON
//	data:N                sealed: the file, in chunks
//	max_costs             each identity's cost limit: storedMaxCosts in CBOR
//	ids:N                 the journal entries of the batch that starts at the Nth identity
//	done                  the number of identities that have a result
//	owner, lease          the API that runs it, and until when
const (
	jobsKey       = "jobs"
	detailsField  = "details"
	statusField   = "status"
	leaseField    = "lease"
	maxCostsField = "max_costs"

	chunkBytes = 256 << 10 // Small enough that one command never blocks Redis for long.
)

var (
	//go:embed lua/create.lua
	createSource string
	createScript = redisdb.NewScript(createSource)

	//go:embed lua/update.lua
	updateSource string
	updateScript = redisdb.NewScript(updateSource)
)

// UserError has a message for the user.
type UserError struct{ error }

// NewUserError marks the error of a handler's own validation as a UserError.
func NewUserError(cause error) UserError { return UserError{cause} }

func (e UserError) Unwrap() error { return e.error }

var (
	// ErrNotFound means that a job has expired or been erased.
	ErrNotFound error = UserError{i18n.Errorf("This file has expired or has been erased.")}

	errStatusChanged error = UserError{i18n.Errorf("Someone has changed this job meanwhile. Look at it again.")}
	errNotFinished   error = UserError{i18n.Errorf("This job has calls that have not finished. Download the results when it has ended.")}
	errClientLimit   error = UserError{i18n.Errorf("This client has %d files already. Erase one first.", maxJobsPerClient)}
	errTotalLimit    error = UserError{i18n.Errorf("The storage limit for files has been reached. Erase one, or try again later.")}
)

// store keeps jobs in Redis.
type store struct {
	conn     *redisdb.Conn
	keyspace *redisdb.Keyspace
	keyring  func() *keyring.Keyring
}

func (s store) jobKey(id string) string { return s.keyspace.Key("job:" + id) }

// readField returns an empty string for a missing field.
func (s store) readField(ctx context.Context, id, name string) (string, error) {
	command := redis.NewStringCmd(ctx, "hget", s.jobKey(id), name)
	if err := s.conn.Send(ctx, command); err != nil {
		return "", err
	}
	return command.Val(), nil
}

func (s store) readSealedField(ctx context.Context, id, name string) (string, error) {
	sealed, err := s.readField(ctx, id, name)
	if err != nil {
		return "", err
	}
	plaintext, _, err := s.keyring().Unseal(sealed, id+name)
	if err != nil {
		return "", ErrNotFound // The job has been deleted, or its secret has been retired.
	}
	return plaintext, nil
}

func (s store) seal(id, name, plaintext string) string {
	return s.keyring().Current().Seal(plaintext, id+name)
}

func (s store) sealDetails(job Job) string {
	encoded, _ := json.Marshal(job.Details) // Details has no value that can fail to encode.
	return s.seal(job.ID, detailsField, string(encoded))
}

// list returns the jobs that filter accepts, newest first. filter sees no details.
func (s store) list(ctx context.Context, filter func(Job) bool) (jobs []Job, _ error) {
	all, err := s.listWithoutDetails(ctx)
	if err != nil {
		return nil, err
	}
	for _, job := range slices.Backward(all) {
		if !filter(job) {
			continue
		}
		encoded, err := s.readSealedField(ctx, job.ID, detailsField)
		if errors.Is(err, ErrNotFound) {
			continue
		}
		if err == nil {
			err = json.Unmarshal([]byte(encoded), &job.Details)
		}
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

func (s store) listWithoutDetails(ctx context.Context) (jobs []Job, _ error) {
	if err := s.conn.Usable(); err != nil {
		return nil, err
	}
	listed := redis.NewZSliceCmd(ctx, "zrangebyscore", s.keyspace.Key(jobsKey), s.conn.Now().UnixMilli(), "+inf", "withscores")
	if err := s.conn.Send(ctx, listed); err != nil {
		return nil, err
	}
	var queries []redisdb.Query
	for _, entry := range listed.Val() {
		id, _ := entry.Member.(string)
		command := redis.NewSliceCmd(ctx, "hmget", s.jobKey(id), "client", "size", "status", "done")
		queries = append(queries, redisdb.Query{Command: command, Parse: func() error {
			job := Job{ID: id, ExpiresAt: time.UnixMilli(int64(entry.Score))}
			err := command.Scan(&job)
			if job.Status != "" {
				jobs = append(jobs, job)
			}
			return err
		}})
	}
	err := s.conn.Query(ctx, queries...)
	return jobs, err
}

func formatChunkField(index int) string { return "data:" + strconv.Itoa(index) }

func (s store) create(ctx context.Context, job Job, data []byte) error {
	if s.conn.NearlyFull() {
		return errTotalLimit
	}
	args := []any{job.ID, job.Client, len(data), s.sealDetails(job), TTL.Milliseconds(), maxJobsPerClient, maxJobs, maxTotalBytes}
	reply, err := s.keyspace.Run(ctx, createScript, redisdb.Durable, args...)
	switch reply.Text(0) {
	case "client_limit":
		return errClientLimit
	case "total_limit":
		return errTotalLimit
	}
	for index := 0; err == nil && index*chunkBytes < len(data); index++ {
		chunk := data[index*chunkBytes : min(len(data), (index+1)*chunkBytes)]
		err = s.update(ctx, job.ID, "", formatChunkField(index), s.seal(job.ID, formatChunkField(index), string(chunk)))
	}
	return err
}

func (s store) readFile(ctx context.Context, job Job) (sheet.File, error) {
	file := sheet.File{Name: job.Details.Name, Data: make([]byte, 0, job.Size)}
	for index := 0; len(file.Data) < job.Size; index++ {
		chunk, err := s.readSealedField(ctx, job.ID, formatChunkField(index))
		if err != nil {
			return file, err
		}
		file.Data = append(file.Data, chunk...)
	}
	return file, nil
}

// update sets fields, given as names and values, if the job has the expected status. An empty status matches any.
func (s store) update(ctx context.Context, id string, expected Status, fields ...string) error {
	args := []any{id, string(expected)}
	for _, field := range fields {
		args = append(args, field)
	}
	reply, err := s.keyspace.Run(ctx, updateScript, redisdb.Durable, args...)
	if err == nil && reply.Int(0) == 0 {
		return errStatusChanged
	}
	return err
}

// save stores a job's details, a status and further fields, unless the job no longer has the status that it was read with.
func (s store) save(ctx context.Context, job Job, status Status, fields ...string) error {
	fields = append(fields, statusField, string(status), "done", strconv.Itoa(job.Done), detailsField, s.sealDetails(job))
	return s.update(ctx, job.ID, job.Status, fields...)
}

// storedMaxCosts is kept apart from Details, because it has an element for each identity.
type storedMaxCosts struct {
	ReadingID string         `cbor:"1,keyasint"`
	Amounts   []money.Amount `cbor:"2,keyasint"`
}

var maxCostsDecoder, _ = cbor.DecOptions{MaxArrayElements: maxCells}.DecMode()

// saveWithMaxCosts is save with the cost limits of the job's reading.
func (s store) saveWithMaxCosts(ctx context.Context, job Job, status Status, maxCosts []money.Amount) error {
	encoded, err := cbor.Marshal(storedMaxCosts{ReadingID: job.Details.Reading.ID, Amounts: maxCosts})
	if err != nil {
		return err
	}
	return s.save(ctx, job, status, maxCostsField, string(encoded))
}

// readMaxCosts returns errStatusChanged if the stored limits belong to another reading than the job's.
func (s store) readMaxCosts(ctx context.Context, job Job) ([]money.Amount, error) {
	encoded, err := s.readField(ctx, job.ID, maxCostsField)
	if err != nil {
		return nil, err
	}
	var stored storedMaxCosts
	if maxCostsDecoder.Unmarshal([]byte(encoded), &stored) != nil || stored.ReadingID != job.Details.Reading.ID {
		return nil, errStatusChanged
	}
	return stored.Amounts, nil
}

func (s store) erase(ctx context.Context, id string) error {
	transaction := redisdb.NewTransaction()
	transaction.Add("DEL", s.jobKey(id))
	transaction.Add("ZREM", s.keyspace.Key(jobsKey), id)
	_, err := s.keyspace.Commit(ctx, transaction, redisdb.Durable)
	return err
}
