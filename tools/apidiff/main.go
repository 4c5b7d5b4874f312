// Apidiff fails if a module's packages under pkg/ would break a program that was
// written for the last release. It compares them with a record of that release,
// so it needs neither the release's commit nor a second build.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"golang.org/x/exp/apidiff"
)

func main() {
	moduleDir := flag.String("module", ".", "the module's `directory`")
	recordDir := flag.String("record", "", "the `directory` that holds the record of the release")
	write := flag.Bool("write", false, "replace the record with the module's present API")
	flag.Parse()
	if *recordDir == "" || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*moduleDir, *recordDir, *write); err != nil {
		fmt.Fprintln(os.Stderr, "apidiff:", err)
		os.Exit(1)
	}
}

func run(moduleDir, recordDir string, write bool) error {
	if write {
		if err := writeRecord(moduleDir, recordDir); err != nil {
			return err
		}
	}
	// After a write, this shows that the record can be read.
	breaks, err := check(moduleDir, recordDir)
	if err != nil || len(breaks) == 0 {
		return err
	}
	return errors.New("these changes would break a program that imports the release:\n\n  " + strings.Join(breaks, "\n  ") +
		"\n\nKeep each old name in its package's deprecated.go. See \"Compatibility\" in docs/contributing.md.")
}

// check returns the incompatible changes since the record.
func check(moduleDir, recordDir string) ([]string, error) {
	record, err := readRecord(recordDir)
	if err != nil {
		return nil, err
	}
	current, err := loadModule(moduleDir, record.imports())
	if err != nil {
		return nil, err
	}
	released, err := record.typeCheck(current)
	if err != nil {
		return nil, err
	}
	before, after := merge(released), merge(current)
	// Other modules' types are the same on both sides, whether or not they are still in use.
	for _, generic := range before.foreignGenerics {
		after.named(generic)
	}
	var breaks []string
	for _, change := range apidiff.Changes(before.pkg, after.pkg).Changes {
		if !change.Compatible {
			breaks = append(breaks, withoutPrefixes.Replace(change.Message))
		}
	}
	return breaks, nil
}
