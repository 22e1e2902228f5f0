package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/excelcsv"
	"github.com/verifyonce/verifyonce/internal/tabular/calllog"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

// printOrigin prints the sheet and the columns that are read, with masked values from sample, so that the user can check them.
func printOrigin(out io.Writer, origin sheet.Origin, sample identity.Identity) {
	fmt.Fprint(out, "Reading")
	if origin.Sheet != "" {
		fmt.Fprintf(out, " sheet %q", origin.Sheet)
	}
	if origin.HeaderRow > 0 {
		fmt.Fprintf(out, " below the header in row %d", origin.HeaderRow)
	}
	fmt.Fprintln(out, ":")
	for _, column := range origin.Columns {
		fmt.Fprintf(out, "  %-10s column %s %q", column.Label, column.Letter, column.Header)
		if column.Field != "" && sample.Get(column.Field) != "" {
			fmt.Fprint(out, ", such as ", sample.Masked(column.Field))
		}
		fmt.Fprintln(out)
	}
}

// printPlanDetails explains the rows that an import does not store.
func printPlanDetails(out io.Writer, plan *calllog.Plan) {
	printRejections(out, plan.Rejected)
	if plan.WithheldCount > 0 {
		fmt.Fprintf(out, "%d identities are not imported, because an invalid row may be their latest and have another verdict.\n",
			plan.WithheldCount)
	}
	for index, suggestion := range plan.SuggestTTLs() {
		if index == 0 {
			fmt.Fprintln(out, "To keep more, change the config, reload the service and then import:")
		}
		fmt.Fprintf(out, "  %s: %dd would keep %d more\n", suggestion.Setting, suggestion.Days, suggestion.ResultCount)
	}
}

func printRejections(out io.Writer, rejections calllog.Rejections) {
	const maxShown = 10
	causes := rejections.Causes()
	for _, rejection := range causes[:min(len(causes), maxShown)] {
		fmt.Fprintf(out, "  %d, from row %d on: %s\n", rejection.RowCount, rejection.FirstRow, rejection.Cause)
	}
	if len(causes) > maxShown {
		fmt.Fprintf(out, "  and %d rarer causes\n", len(causes)-maxShown)
	}
}

// printRows writes CSV, or else aligned columns.
func printRows(rows [][]string, asCSV bool) error {
	if asCSV {
		return excelcsv.WriteAll(os.Stdout, rows)
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for index := range row {
			row[index] = cmp.Or(row[index], "-")
		}
		fmt.Fprintln(out, strings.Join(row, "\t"))
	}
	return out.Flush()
}
