// Package shard names the fixed groups of keys over which verifications and their ledger are spread.
// Redis Cluster keeps each group on one node, so one script can change both.
package shard

import "golang.org/x/sync/errgroup"

// Shard is a number below Count.
type Shard int

// Count is the number of shards, so one hex digit identifies a shard.
const Count = 16

// Each tag hashes to its own sixteenth of the cluster's slots.
var prefixes = [Count]string{
	"vo:{ma}:", "vo:{qp}:", "vo:{dj}:", "vo:{wz}:", "vo:{lg}:", "vo:{pv}:", "vo:{uh}:", "vo:{iy}:",
	"vo:{ly}:", "vo:{ph}:", "vo:{uv}:", "vo:{yc}:", "vo:{rz}:", "vo:{qn}:", "vo:{dt}:", "vo:{ha}:",
}

// Prefix returns the prefix of the shard's Redis keys.
func (s Shard) Prefix() string { return prefixes[s] }

// All lists every shard.
func All() []Shard {
	shardIDs := make([]Shard, Count)
	for shardID := range Shard(Count) {
		shardIDs[shardID] = shardID
	}
	return shardIDs
}

// ForEach calls process for all shards concurrently. An error in one does not stop the others.
func ForEach[T any](process func(Shard) (T, error)) ([Count]T, error) {
	var (
		results [Count]T
		group   errgroup.Group
	)
	for shardID := range Shard(Count) {
		group.Go(func() (err error) {
			results[shardID], err = process(shardID)
			return err
		})
	}
	err := group.Wait()
	return results, err
}

// ForEachGroup groups the indexes of items by shard, and calls process for the non-empty groups concurrently.
func ForEachGroup[T any](items []T, getShard func(T) Shard, process func(shardID Shard, indexes []int) error) error {
	if len(items) == 1 {
		return process(getShard(items[0]), []int{0})
	}
	var indexesByShard [Count][]int
	for index, item := range items {
		shardID := getShard(item)
		indexesByShard[shardID] = append(indexesByShard[shardID], index)
	}
	var group errgroup.Group
	for shardID, indexes := range indexesByShard {
		if indexes != nil {
			group.Go(func() error { return process(Shard(shardID), indexes) })
		}
	}
	return group.Wait()
}
