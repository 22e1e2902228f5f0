package redisdb

import (
	"strconv"
	"strings"
	"time"
)

// Node is what a primary says of itself. It all comes from INFO, as managed Redis forbids CONFIG.
type Node struct {
	Address        string
	Version        string
	ClusterEnabled bool
	IsReplica      bool
	AppendOnly     bool
	Replicas       int
	EvictionPolicy string
	UsedMemory     int64
	MaxMemory      int64

	loading        bool          // Until it is done, it reports that it has no append-only file.
	inheritedID    string        // The replicationID of the primary that it has replaced.
	replicationID  string        // Changes with each restart and failover.
	offset         int64         // Of the replication stream.
	replicaOffsets []int64       // How far each has acknowledged.
	maxReplicaLag  time.Duration // The longest time since a replica's last acknowledgement, to within a second.
	file           fileState
}

func parseInfo(sections ...string) (node Node) {
	for _, section := range sections {
		for line := range strings.Lines(section) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
			node.set(name, value)
		}
	}
	return node
}

func (n *Node) set(name, value string) {
	switch name {
	case "redis_version":
		n.Version = value
	case "cluster_enabled":
		n.ClusterEnabled = value == "1"
	case "role":
		n.IsReplica = value == "slave"
	case "maxmemory_policy":
		n.EvictionPolicy = value
	case "used_memory":
		n.UsedMemory = number(value)
	case "maxmemory":
		n.MaxMemory = number(value)
	case "loading":
		n.loading = value == "1"
	case "master_replid":
		n.replicationID = value
	case "master_replid2":
		n.inheritedID = value
	case "master_repl_offset":
		n.offset = number(value)
	case "aof_enabled":
		n.AppendOnly = value == "1"
	case "aof_pending_bio_fsync":
		n.file.reported, n.file.syncing = true, value != "0"
	case "aof_rewrite_in_progress", "aof_rewrite_scheduled":
		n.file.rewriting = n.file.rewriting || value == "1"
	case "aof_last_write_status":
		n.file.failing = value != "ok"
	case "aof_base_size":
		n.file.baseSize = number(value)
	case "aof_current_size":
		n.file.size = number(value)
	case "aof_buffer_length":
		n.file.buffered = number(value)
	default:
		if strings.HasPrefix(name, "slave") && strings.Contains(value, "state=online") {
			n.Replicas++
			n.replicaOffsets = append(n.replicaOffsets, parseReplicaField(value, "offset"))
			n.maxReplicaLag = max(n.maxReplicaLag, time.Duration(parseReplicaField(value, "lag"))*time.Second)
		}
	}
}

// parseReplicaField returns a number from a list such as "state=online,offset=70,lag=0".
func parseReplicaField(fields, name string) int64 {
	_, rest, _ := strings.Cut(fields, ","+name+"=")
	digits, _, _ := strings.Cut(rest, ",")
	return number(digits)
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
