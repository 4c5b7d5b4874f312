package main

import (
	"bytes"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// A module is one version of the API.
type module struct {
	path string
	// public are the packages under pkg/ that other modules can import.
	public   []*types.Package
	importer types.Importer
}

// relative returns an import path without the module's path, and whether it lies in the module.
func (m *module) relative(importPath string) (string, bool) {
	return strings.CutPrefix(importPath, m.path+"/")
}

func (m *module) isPublic(importPath string) bool {
	dir, own := m.relative(importPath)
	parts := strings.Split(dir, "/")
	return own && parts[0] == "pkg" && !slices.Contains(parts, "internal")
}

// loadModule reads the compiler's output from Go's build cache, where an ordinary
// build has left it. The result can also import the given packages of other modules.
func loadModule(dir string, imports []string) (*module, error) {
	path, err := goList(dir, "-m")
	if err != nil {
		return nil, err
	}
	m := &module{path: strings.TrimSpace(path)}
	foreign := slices.DeleteFunc(imports, func(importPath string) bool {
		_, own := m.relative(importPath)
		return own
	})
	const format = `-f={{if and .Export (ne .Name "main")}}{{.ImportPath}} {{.Export}}{{end}}`
	listing, err := goList(dir, append([]string{"-export", format, "./pkg/..."}, foreign...)...)
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	m.importer = importer.ForCompiler(token.NewFileSet(), "gc", func(importPath string) (io.ReadCloser, error) {
		return os.Open(files[importPath])
	})
	for line := range strings.Lines(listing) {
		importPath, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[importPath] = file
		if !m.isPublic(importPath) {
			continue
		}
		pkg, err := m.importer.Import(importPath)
		if err != nil {
			return nil, err
		}
		m.public = append(m.public, pkg)
	}
	return m, nil
}

func goList(dir string, args ...string) (string, error) {
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir = dir
	// Cgo is off in the Makefile too, so that both share compiled packages.
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go list: %w\n%s", err, &stderr)
	}
	return string(output), nil
}
