package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/registry"
)

// checkProcesses compares the config of each running process with the file.
func (c *doctorCommand) checkProcesses(ctx context.Context, service *app.Service) {
	processes, err := service.Registry.List(ctx)
	if err != nil {
		c.reportFailure("processes", err)
		return
	}
	processes = slices.DeleteFunc(processes, func(p registry.Process) bool { return !p.IsRunning() })
	local := service.DescribeProcess()
	matchingCount := 0
	for _, process := range processes {
		keys := findDifferingKeys(local.Sections, process.Sections)
		warnIf(keys != nil, process.String(), "its config differs from this one in "+strings.Join(keys, ", ")+": reload it with SIGHUP")
		warnIf(process.ReloadFailed, process.String(), "its last config reload failed: see its log for the cause")
		if keys == nil {
			matchingCount++
		}
	}
	if matchingCount > 0 {
		c.reportResult("processes", fmt.Sprintf("%d of %d run this config", matchingCount, len(processes)), nil)
	}
	if len(local.Secrets) > 1 {
		hasOtherSecret := func(p registry.Process) bool { return p.Secrets[0] != local.Secrets[0] }
		c.checkPreviousSecret(ctx, service, slices.ContainsFunc(processes, hasOtherSecret))
	}
}

func findDifferingKeys(a, b map[string]string) []string {
	all := maps.Clone(a)
	maps.Copy(all, b)
	maps.DeleteFunc(all, func(key, _ string) bool { return a[key] == b[key] })
	return slices.Sorted(maps.Keys(all))
}

func (c *doctorCommand) checkPreviousSecret(ctx context.Context, service *app.Service, isStillWritten bool) {
	use, err := service.Store.PreviousSecretUse(ctx)
	advice := "can be removed: no open job or reusable result depends on it. Keep a copy, which trace needs for older records"
	switch {
	case isStillWritten:
		advice = "keep it: some process has not loaded the new secret yet"
	case use.HasOpenJobs:
		advice = "keep it: jobs that were accepted under it are still open"
	case time.Now().Before(use.ResultsUntil):
		advice = "keep it until " + service.Config().Calendar.In(use.ResultsUntil).Format(timeWithOffset) +
			", when its last result expires"
	}
	c.reportResult("previous_secret", advice, err)
}
