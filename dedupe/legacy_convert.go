package dedupe

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

const conversionBatchSize = 100

// conversion is one legacy job or finished verification in the current format.
type conversion struct {
	sources []legacyRecord // Deleted by the commit that stores the conversion.
	check   identity.Check
	calls   []state.Call

	job    *state.Job
	record *state.Record
	slot   func(*state.State) **state.Record // Where record belongs in the state. Nil archives it.
}

type convertFunc func(context.Context, []state.ID) ([]conversion, error)

// convertAll converts a job's first verification last, because the others read their calls from it.
func (m *migration) convertAll(ctx context.Context) error {
	for _, pass := range []struct {
		kind    string
		convert convertFunc
	}{{"v", m.convertSecondRecords}, {"w", m.convertJobs}, {"v", m.convertFinishedRecords}} {
		err := m.store.conn.ScanKeys(ctx, "vo:{??}:"+pass.kind+":*", func(keys []string) error {
			return m.convertKeys(ctx, keys, pass.convert)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *migration) convertKeys(ctx context.Context, keys []string, convert convertFunc) error {
	var idsByShard [shard.Count][]state.ID
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		if id, ok := state.ParseID(key[strings.LastIndexByte(key, ':')+1:]); ok {
			idsByShard[id.Shard()] = append(idsByShard[id.Shard()], id)
		}
	}
	_, err := shard.ForEach(func(shardID shard.Shard) (struct{}, error) {
		for ids := range slices.Chunk(idsByShard[shardID], conversionBatchSize) {
			conversions, err := convert(ctx, ids)
			if err == nil && len(conversions) > 0 {
				err = m.storeConversions(ctx, shardID, conversions)
			}
			if err != nil {
				return struct{}{}, err
			}
		}
		return struct{}{}, nil
	})
	return err
}

// convertSecondRecords converts the finished verifications that are not their job's first.
func (m *migration) convertSecondRecords(ctx context.Context, ids []state.ID) ([]conversion, error) {
	var (
		selected []state.ID
		queries  []redisdb.Query
	)
	for _, id := range ids {
		command := redis.NewStringSliceCmd(ctx, "hmget", legacyKey(id, "v"), "first", "finished")
		queries = append(queries, redisdb.Query{Command: command, Parse: func() error {
			if !slices.Contains(command.Val(), "") {
				selected = append(selected, id)
			}
			return nil
		}})
	}
	if err := m.store.conn.Query(ctx, queries...); err != nil || selected == nil {
		return nil, err
	}
	return m.convertFinishedRecords(ctx, selected)
}

func (m *migration) convertFinishedRecords(ctx context.Context, ids []state.ID) ([]conversion, error) {
	records, err := m.readRecords(ctx, ids)
	if err != nil {
		return nil, err
	}
	calls, err := m.readJobCalls(ctx, records)
	if err != nil {
		return nil, err
	}
	words := []any{"mget"}
	for _, record := range records {
		prefix := record.id.Shard().Prefix()
		words = append(words, prefix+"r:"+record.fields["fp"], prefix+"o:"+record.fields["fp"])
	}
	currentIDs := redis.NewStringSliceCmd(ctx, words...)
	if err := m.store.conn.Send(ctx, currentIDs); err != nil {
		return nil, err
	}

	conversions := make([]conversion, len(records))
	for index, legacy := range records {
		converted := &conversions[index]
		*converted = conversion{sources: records[index : index+1], check: legacy.check(), calls: calls[index]}
		if legacy.fields["finished"] == "" {
			continue // An erased verification was kept for its list of calls alone.
		}
		converted.record = new(m.toFinishedRecord(legacy, calls[index]))
		if legacy.ttl <= 0 {
			continue // It failed while its job continued, so the o: key with its id stands for that job.
		}
		switch string(legacy.id) {
		case currentIDs.Val()[2*index]:
			converted.slot = func(s *state.State) **state.Record { return &s.Stored }
		case currentIDs.Val()[2*index+1]:
			converted.slot = func(s *state.State) **state.Record { return &s.Failed }
		}
	}
	return conversions, nil
}

// readJobCalls returns the calls of each record's job.
func (m *migration) readJobCalls(ctx context.Context, records []legacyRecord) ([][]state.Call, error) {
	firsts := slices.Clone(records)
	for index, record := range records {
		if record.jobID() == record.id {
			continue
		}
		found, err := m.readRecords(ctx, []state.ID{record.jobID()})
		if err != nil {
			return nil, err
		}
		firsts[index] = found[0]
	}
	return m.readCalls(ctx, firsts)
}

func (m *migration) convertJobs(ctx context.Context, ids []state.ID) ([]conversion, error) {
	conversions := make([]conversion, len(ids))
	err := syncutil.InParallel(ctx, len(ids), len(ids), func(ctx context.Context, index int) (err error) {
		conversions[index], err = m.convertJob(ctx, ids[index])
		return err
	})
	return slices.DeleteFunc(conversions, func(converted conversion) bool { return converted.job == nil }), err
}

func (m *migration) convertJob(ctx context.Context, id state.ID) (conversion, error) {
	workCommand := redis.NewMapStringStringCmd(ctx, "hgetall", legacyKey(id, "w"))
	commands := []redis.Cmder{workCommand}
	deadlines := map[state.Priority]*redis.FloatCmd{}
	for _, priority := range state.Priorities {
		deadlines[priority] = redis.NewFloatCmd(ctx, "zscore", id.Shard().Prefix()+"deadlines:"+string(priority), string(id))
		commands = append(commands, deadlines[priority])
	}
	if err := m.store.conn.Send(ctx, commands...); err != nil || len(workCommand.Val()) == 0 {
		return conversion{}, err
	}

	// The hash names a verification for each priority only once both have been requested.
	work := legacyHash(workCommand.Val())
	if work[string(state.Interactive)] == "" && work[string(state.Bulk)] == "" {
		work[work["priority"]] = string(id)
	}
	var converted conversion
	var records []state.Record
	for _, priority := range state.Priorities {
		if work[string(priority)] == "" {
			continue
		}
		found, err := m.readRecords(ctx, []state.ID{state.ID(work[string(priority)])})
		if err != nil {
			return conversion{}, err
		}
		deadline := cmp.Or(state.Timestamp(deadlines[priority].Val()), work.timestamp("deadline"))
		converted.sources = append(converted.sources, found[0])
		records = append(records, found[0].toOpenRecord(priority, deadline, work["payer"]))
	}
	slices.SortStableFunc(records, func(a, b state.Record) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) })
	converted.job = toJob(id, work, records, records[0].CreatedAt)
	converted.check = identity.Check(work["check"])

	calls, err := m.readJobCalls(ctx, converted.sources[:1])
	if err != nil {
		return conversion{}, err
	}
	converted.calls = calls[0]
	return converted, nil
}

// storeConversions stores conversions and deletes their sources, in one transaction.
func (m *migration) storeConversions(ctx context.Context, shardID shard.Shard, conversions []conversion) error {
	var views []view
	next := map[keyring.Fingerprint]*state.State{}
	for _, converted := range conversions {
		fingerprint := converted.sources[0].fingerprint()
		if (converted.job != nil || converted.slot != nil) && next[fingerprint] == nil {
			next[fingerprint] = &state.State{}
			views = append(views, newFingerprintView(shardID, fingerprint))
		}
	}
	if err := m.store.load(ctx, views); err != nil {
		return err
	}
	for _, v := range views {
		*next[v.entries[0].fingerprint] = v.entries[0].state
	}

	writer := stateWriter{transaction: redisdb.NewTransaction(), shard: shardID, now: m.store.now()}
	for _, converted := range conversions {
		writer.fingerprint = converted.sources[0].fingerprint()
		m.replaceSources(writer, converted)
		if converted.job != nil || converted.slot != nil {
			converted.addToState(next[writer.fingerprint])
		} else if converted.record != nil {
			snapshot := state.Snapshot{Record: *converted.record, Check: converted.check, Calls: converted.calls}
			if err := writer.writeArchive(archive{Snapshot: snapshot, Fingerprint: writer.fingerprint}); err != nil {
				return err
			}
		}
	}
	for _, v := range views {
		writer.fingerprint = v.entries[0].fingerprint
		if err := writer.writeState(v.entries[0].state, *next[writer.fingerprint]); err != nil {
			return err
		}
	}
	return m.commit(ctx, shardID, writer.transaction)
}

func (c conversion) addToState(target *state.State) {
	target.Check = c.check
	if c.job != nil {
		target.Job = c.job
	} else {
		*c.slot(target) = c.record
	}
	target.Calls = slices.Concat(target.Calls, c.calls)
	sortCalls(target.Calls)
}

// replaceSources deletes a conversion's legacy keys. For format 1, which had no index, it also adds index entries.
// They have no number tags, because a finished verification has no identity left to compute them from.
func (m *migration) replaceSources(writer stateWriter, converted conversion) {
	if converted.job != nil {
		writer.transaction.Add("DEL", legacyKey(converted.job.ID, "w"))
	}
	for _, source := range converted.sources {
		writer.transaction.Add("DEL", legacyKey(source.id, "v"))
		if m.format == 1 && source.fingerprint() != "" && source.fields["indexed"] == "" {
			entry := newIndexEntry(source.id, source.fingerprint(), keyring.FieldTags{})
			writer.transaction.Add("RPUSH", indexKey(writer.shard), string(entry))
		}
	}
}

// convertInDoubtList replaces format 2's list of the ledger entries that were last in doubt.
func (m *migration) convertInDoubtList(ctx context.Context, shardID shard.Shard, transaction *redisdb.Transaction) error {
	listKey := shardID.Prefix() + "doubts"
	streamIDs, err := m.store.conn.LRange(ctx, listKey, 0, -1).Result()
	if err != nil {
		return err
	}
	for _, streamID := range slices.Backward(streamIDs) {
		messages, err := m.store.conn.XRange(ctx, shardID.Prefix()+ledger.EntriesKey, streamID, streamID).Result()
		if err != nil {
			return err
		}
		for _, message := range messages {
			ledger.AddInDoubt(transaction, shardID, ledger.DecodeCall(message))
		}
	}
	transaction.Add("DEL", listKey)
	return nil
}
