package cli

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"

	"muster.dev/muster/pkg/gang"
)

// header makes a report look like an API object to kubectl's printers. No server has these kinds.
type header struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
}

func newHeader(kind, namespace, name string) header {
	return header{metav1.TypeMeta{APIVersion: "muster.dev/v1alpha1", Kind: kind}, metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// output is the -o flag and its relatives.
type output struct {
	flags           *genericclioptions.PrintFlags
	wide, noHeaders bool
	// printer is nil for tables and text.
	printer printers.ResourcePrinter
}

func addOutput(cmd *cobra.Command) *output {
	o := &output{flags: genericclioptions.NewPrintFlags("")}
	o.flags.AddFlags(cmd)
	formats := append([]string{"wide"}, o.flags.AllowedFormats()...)
	cmd.Flags().Lookup("output").Usage = "Output format. One of: (" + strings.Join(formats, ", ") + ")."
	cmd.Flags().Lookup("show-managed-fields").Hidden = true
	complete(cmd, "output", func(*cobra.Command) ([]string, error) { return formats, nil })
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		o.wide = *o.flags.OutputFormat == "wide"
		if o.wide || !o.flags.OutputFlagSpecified() && !cmd.Flags().Changed("template") {
			return nil
		}
		o.printer, err = o.flags.ToPrinter()
		if unknown := (genericclioptions.NoCompatiblePrinterError{}); errors.As(err, &unknown) {
			unknown.AllowedFormats = formats
			return unknown
		}
		return err
	}
	return o
}

func (o *output) addNoHeaders(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.noHeaders, "no-headers", false, "Don't print the table's headers.")
}

// list abridges, unless the output is wide.
func (o *output) list(items []string) string {
	if o.wide {
		return strings.Join(items, ", ")
	}
	return gang.Abridge(items)
}

func printOne[T any](o *output, w io.Writer, report T) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&report)
	if err != nil {
		return err
	}
	return o.printer.PrintObj(&unstructured.Unstructured{Object: fields}, w)
}

func printList[T any](o *output, w io.Writer, reports []T) error {
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "List"}}
	for i := range reports {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&reports[i])
		if err != nil {
			return err
		}
		list.Items = append(list.Items, unstructured.Unstructured{Object: fields})
	}
	return o.printer.PrintObj(list, w)
}

// table keeps the widths of its columns from one print to the next, as a watch needs.
type table struct {
	printer printers.ResourcePrinter
	writer  interface {
		io.Writer
		Flush() error
	}
	columns []metav1.TableColumnDefinition
	rows    []metav1.TableRow
}

func (o *output) newTable(w io.Writer, columns []string) *table {
	t := &table{printer: printers.NewTablePrinter(printers.PrintOptions{Wide: o.wide, NoHeaders: o.noHeaders}), writer: printers.GetNewTabWriter(w)}
	for _, name := range columns {
		t.columns = append(t.columns, metav1.TableColumnDefinition{Name: name})
	}
	return t
}

func (t *table) add(cells ...string) {
	var row metav1.TableRow
	for _, cell := range cells {
		row.Cells = append(row.Cells, oneLine(cell))
	}
	t.rows = append(t.rows, row)
}

// addIndented keeps the spaces in the first cell, which must be text that the API server has validated.
func (t *table) addIndented(cells ...string) {
	t.add(cells...)
	t.rows[len(t.rows)-1].Cells[0] = cells[0]
}

func (t *table) flush() error {
	err := t.printer.PrintObj(&metav1.Table{ColumnDefinitions: t.columns, Rows: t.rows}, t.writer)
	t.rows = nil
	return errors.Join(err, t.writer.Flush())
}
