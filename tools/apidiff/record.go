package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/constant"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A record has a file of Go declarations, without bodies, for each package:
// pkg/gang.txt for pkg/gang. The suffix keeps Go's tools away from it.
type record struct {
	positions *token.FileSet
	files     map[string]*ast.File // By the package's directory.
}

const suffix = ".txt"

func recordFiles(dir string) (names []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, suffix) {
			names = append(names, name)
		}
		return err
	})
	return names, err
}

func readRecord(dir string) (*record, error) {
	names, err := recordFiles(dir)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", dir, err)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s holds no record", dir)
	}
	r := &record{positions: token.NewFileSet(), files: map[string]*ast.File{}}
	for _, name := range names {
		file, err := parser.ParseFile(r.positions, filepath.Join(dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok {
				function.Body = &ast.BlockStmt{} // The type checker wants one of a generic function.
			}
		}
		r.files[strings.TrimSuffix(name, suffix)] = file
	}
	return r, nil
}

func (r *record) imports() []string {
	paths := map[string]bool{}
	for _, file := range r.files {
		for _, spec := range file.Imports {
			paths[strings.Trim(spec.Path.Value, `"`)] = true
		}
	}
	return slices.Sorted(maps.Keys(paths))
}

type importerFunc func(string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// typeCheck takes other modules' packages from the current build, so that their own changes do not count.
func (r *record) typeCheck(current *module) (*module, error) {
	released := &module{path: current.path}
	checked := map[string]*types.Package{}
	released.importer = importerFunc(func(path string) (_ *types.Package, err error) {
		dir, own := released.relative(path)
		switch {
		case !own:
			return current.importer.Import(path)
		case r.files[dir] == nil:
			return nil, fmt.Errorf("the record lacks %s", dir)
		case checked[dir] == nil:
			config := types.Config{Importer: released.importer, IgnoreFuncBodies: true, Error: func(problem error) {
				// The record spells out inferred types, which may be private to another package.
				if !strings.Contains(problem.Error(), "not exported by package") {
					err = errors.Join(err, problem)
				}
			}}
			checked[dir], _ = config.Check(path, r.positions, []*ast.File{r.files[dir]}, nil) // It returns the first problem.
		}
		return checked[dir], err
	})
	for _, dir := range slices.Sorted(maps.Keys(r.files)) {
		pkg, err := released.importer.Import(released.path + "/" + dir)
		if err != nil {
			return nil, fmt.Errorf("the released API does not compile with the present dependencies: %w", err)
		}
		if released.isPublic(pkg.Path()) {
			released.public = append(released.public, pkg)
		}
	}
	return released, nil
}

func writeRecord(moduleDir, dir string) error {
	current, err := loadModule(moduleDir, nil)
	if err != nil {
		return err
	}
	declarations := map[*types.Package][]types.Object{}
	for _, pkg := range current.public {
		declarations[pkg] = nil
	}
	for object := range merge(current).reached {
		declarations[object.Pkg()] = append(declarations[object.Pkg()], object)
	}
	if err := clearRecord(dir); err != nil {
		return err
	}
	for pkg, objects := range declarations {
		source, err := declare(pkg, objects)
		if err != nil {
			return fmt.Errorf("%s: %w", pkg.Path(), err)
		}
		name, _ := current.relative(pkg.Path())
		path := filepath.Join(dir, name+suffix)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, source, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// clearRecord removes nothing unless all of it parses as a record.
func clearRecord(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	names, err := recordFiles(dir)
	if err != nil || len(names) == 0 {
		return err
	}
	if _, err := readRecord(dir); err != nil {
		return err
	}
	for _, name := range names {
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// A printer writes one package's file.
type printer struct {
	pkg     *types.Package
	imports map[string]string // Paths by the name that the file uses.
	body    strings.Builder
}

func declare(pkg *types.Package, objects []types.Object) ([]byte, error) {
	p := &printer{pkg: pkg, imports: map[string]string{}}
	slices.SortFunc(objects, func(a, b types.Object) int { return strings.Compare(a.Name(), b.Name()) })
	for _, object := range objects {
		p.object(object)
	}
	var source strings.Builder
	fmt.Fprintf(&source, "// Written by tools/apidiff.\n\npackage %s\n\n", pkg.Name())
	for _, name := range slices.Sorted(maps.Keys(p.imports)) {
		fmt.Fprintf(&source, "import %s %q\n", name, p.imports[name])
	}
	return format.Source([]byte(source.String() + p.body.String()))
}

func (p *printer) qualifier(pkg *types.Package) string {
	if pkg == p.pkg {
		return ""
	}
	name := pkg.Name()
	for p.imports[name] != "" && p.imports[name] != pkg.Path() || p.pkg.Scope().Lookup(name) != nil {
		name += "_"
	}
	p.imports[name] = pkg.Path()
	return name
}

func (p *printer) text(t types.Type) string { return types.TypeString(t, p.qualifier) }

func (p *printer) line(format string, args ...any) { fmt.Fprintf(&p.body, format+"\n", args...) }

// The compiler names the results of a function that returns from a range over a function.
var generatedName = regexp.MustCompile(`#rv\d+`)

func (p *printer) function(f *types.Func) string {
	return f.Name() + generatedName.ReplaceAllString(strings.TrimPrefix(p.text(f.Signature()), "func"), "_")
}

func (p *printer) object(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		p.constant(object)
	case *types.Var:
		p.line("var %s %s", object.Name(), p.text(object.Type()))
	case *types.Func:
		p.line("func %s", p.function(object))
	case *types.TypeName:
		if named, ok := object.Type().(*types.Named); ok && !object.IsAlias() {
			p.named(named)
		} else {
			p.line("%s", types.ObjectString(object, p.qualifier))
		}
	}
}

func (p *printer) constant(c *types.Const) {
	kind, value := p.text(c.Type()), c.Val().ExactString()
	basic := c.Type().Underlying().(*types.Basic)
	if basic.Info()&types.IsFloat != 0 {
		value = constant.Num(c.Val()).ExactString() + ".0 / " + constant.Denom(c.Val()).ExactString()
	}
	if basic.Kind() == types.UntypedRune {
		code, _ := constant.Int64Val(c.Val())
		value = strconv.QuoteRune(rune(code))
	}
	if basic.Info()&types.IsUntyped != 0 {
		kind = ""
	}
	p.line("const %s %s = %s", c.Name(), kind, value)
}

func (p *printer) named(t *types.Named) {
	// The text of a generic type includes its parameters.
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		p.line("\ntype %s struct {", p.text(t))
		for _, field := range visibleFields(underlying) {
			if field.Embedded() {
				p.line("%s", p.text(field.Type()))
			} else {
				p.line("%s %s", field.Name(), p.text(field.Type()))
			}
		}
		p.line("}")
	case *types.Interface:
		p.line("\ntype %s interface {", p.text(t))
		for embedded := range underlying.EmbeddedTypes() {
			p.line("%s", p.text(embedded))
		}
		for method := range underlying.ExplicitMethods() {
			p.line("%s", p.function(method))
		}
		p.line("}")
	default:
		p.line("\ntype %s %s", p.text(t), p.text(underlying))
	}
	for _, method := range visibleMethods(t) {
		p.line("func (%s) %s", p.text(method.Signature().Recv().Type()), p.function(method))
	}
	p.line("")
}
