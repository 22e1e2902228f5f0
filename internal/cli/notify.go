package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/verifyonce/verifyonce/internal/alerting"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/program"
)

type notifyCommand struct {
	Test notifyTestCommand `cmd:"" help:"Send a test message to each channel under notifications. It needs no Redis."`
}

type notifyTestCommand struct {
	program.ConfigFlag
}

func (c *notifyTestCommand) Run(ctx context.Context) error {
	cfg, err := config.Load(c.Config)
	if err != nil {
		return err
	}
	if len(cfg.Notifications) == 0 {
		return errors.New(c.Config + ` has no notifications: add one, such as notifications: [{kind: dingtalk, url: "…", secret: "…"}]`)
	}
	failedCount := 0
	for index, target := range cfg.Notifications {
		name := alerting.FormatChannelName(index, target)
		if err := alerting.SendTestMessage(ctx, target, cfg.Calendar); err != nil {
			failedCount++
			fmt.Printf("FAIL  %s: %s\n", name, err)
		} else {
			fmt.Printf("ok    %s: the message was accepted\n", name)
		}
	}
	if failedCount > 0 {
		return fmt.Errorf("%d of %d channels did not accept the message", failedCount, len(cfg.Notifications))
	}
	return nil
}
