package console

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/tasks"
)

type queuesPage struct {
	*request

	Rows []queueRow
}

type queueRow struct {
	tasks.QueueSummary

	Client string          // Empty if the client has been removed.
	Check  *identity.Check // Nil for webhooks.
}

func (c *console) showQueues(req *request) error {
	summaries, err := c.Queues.List(req.ctx())
	if err != nil {
		return err
	}
	p := queuesPage{request: req}
	rowsByName := c.describeQueues()
	for _, summary := range summaries {
		row := rowsByName[summary.Name]
		row.QueueSummary = summary
		p.Rows = append(p.Rows, row)
	}
	slices.SortStableFunc(p.Rows, func(a, b queueRow) int { return cmp.Compare(a.Client, b.Client) })
	req.setURL("/queues", true)
	return req.render("queues", p)
}

// describeQueues returns the client and check of every queue that a configured client can have, by queue name.
func (c *console) describeQueues() map[string]queueRow {
	rows := map[string]queueRow{}
	for client := range c.Clients() {
		rows[tasks.QueueName(tasks.Webhooks, client)] = queueRow{Client: client}
		for _, check := range identity.Checks() {
			for _, name := range tasks.QueueNames(client, []identity.Check{check}, false) {
				rows[name] = queueRow{Client: client, Check: &check}
			}
		}
	}
	return rows
}

// newPauseHandler returns the handler that pauses the posted queue, or the one that resumes it.
func (c *console) newPauseHandler(isPaused bool, auditAction string) handler {
	return func(req *request) error {
		summaries, err := c.Queues.List(req.ctx())
		if err != nil {
			return err
		}
		name := req.FormValue("queue")
		if !slices.ContainsFunc(summaries, func(summary tasks.QueueSummary) bool { return summary.Name == name }) {
			return req.renderMessage(http.StatusNotFound, req.Lang.T("That queue no longer exists."))
		}
		err = req.writeAudit(auditAction+" "+name, auditSource)
		if err != nil {
			return err
		}
		err = c.Queues.SetPaused(req.ctx(), name, isPaused)
		if err != nil {
			return err
		}
		return req.redirect("/queues")
	}
}
