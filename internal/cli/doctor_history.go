package cli

import (
	"context"
	"fmt"

	"github.com/verifyonce/verifyonce/internal/app"
	"github.com/verifyonce/verifyonce/internal/archive"
)

func (c *doctorCommand) checkDatabase(ctx context.Context, service *app.Service) {
	const subject = "database"
	if service.Archive == nil {
		err := archive.CheckUnattached(ctx, service.Conn)
		if err != nil {
			c.reportFailure(subject, err)
		}
		warnIf(err == nil, subject, "there is no history database, so old requests cannot be proved and a lost Redis cannot be restored: "+
			`add database: {url: "sqlite:verifyonce.db"}`)
		return
	}
	c.reportResult(subject, fmt.Sprint(service.Archive.DB, " is usable, and belongs to this Redis"), service.Archive.Check(ctx))
}
