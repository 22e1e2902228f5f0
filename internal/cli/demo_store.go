package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"

	"github.com/verifyonce/verifyonce/internal/syncutil"
)

// embeddedInfo has the INFO fields that asynqmon's Redis page reads, which miniredis does not return.
const embeddedInfo = "redis_version:embedded\r\nuptime_in_days:%d\r\nconnected_clients:%d\r\nconnected_slaves:0\r\n" +
	"used_memory_human:not measured\r\nused_memory_peak_human:not measured\r\nmem_fragmentation_ratio:not measured\r\n" +
	"rdb_last_save_time:%d\r\nrdb_changes_since_last_save:nothing is saved\r\n"

func startEmbeddedStore(ctx context.Context) (address string, _ error) {
	store, err := miniredis.Run()
	if err != nil {
		return "", fmt.Errorf("start the embedded store: %w", err)
	}
	startedAt := time.Now()
	redisServer := store.Server()
	redisServer.SetPreHook(func(peer *server.Peer, command string, args ...string) (handled bool) {
		handled = command == "INFO" && len(args) == 0
		if handled {
			peer.WriteBulk(fmt.Sprintf(embeddedInfo, int(time.Since(startedAt).Hours()/24), redisServer.ClientsLen(), startedAt.Unix()))
		}
		return handled
	})
	address = store.Addr()
	go func() { // miniredis expires keys only in FastForward.
		defer store.Close()
		for advancedUntil := startedAt; syncutil.Sleep(ctx, 100*time.Millisecond); {
			elapsed := time.Since(advancedUntil)
			advancedUntil = advancedUntil.Add(elapsed)
			store.FastForward(elapsed)
		}
	}()
	return address, nil
}
