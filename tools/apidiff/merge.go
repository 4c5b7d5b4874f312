package main

import (
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// A merged name is a prefix, a package's path and the original name. The prefix's
// first letter decides whether apidiff takes the name for exported.
const (
	publicPrefix  = "Public:"
	privatePrefix = "private:"
)

var withoutPrefixes = strings.NewReplacer(publicPrefix, "", privatePrefix, "")

// merged is a copy of a module's API in a single package.
//
// Within one package, apidiff follows a type that was renamed behind an alias, and
// compares its fields and methods. Across packages it compares only names. So after
// the merge a type that moved is a type that was renamed, and is checked in full.
type merged struct {
	module *module
	pkg    *types.Package
	// reached are the module's declarations that the API consists of or refers to.
	reached map[types.Object]bool
	// foreignGenerics are copied too, since apidiff ignores the type arguments of another package's type.
	foreignGenerics []*types.Named

	copies map[*types.Named]*types.Named
	params map[*types.TypeParam]*types.TypeParam
}

func merge(source *module) *merged {
	m := &merged{
		module:  source,
		pkg:     types.NewPackage(source.path, "api"),
		reached: map[types.Object]bool{},
		copies:  map[*types.Named]*types.Named{},
		params:  map[*types.TypeParam]*types.TypeParam{},
	}
	for _, pkg := range source.public {
		// A package that exports nothing may still be imported for its init.
		dir, _ := source.relative(pkg.Path())
		m.pkg.Scope().Insert(types.NewVar(token.NoPos, m.pkg, publicPrefix+dir, types.Typ[types.Bool]))
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				m.reached[object] = true
				m.pkg.Scope().Insert(m.object(object))
			}
		}
	}
	return m
}

func (m *merged) owns(object types.Object) bool {
	if object.Pkg() == nil {
		return false
	}
	_, own := m.module.relative(object.Pkg().Path())
	return own
}

func (m *merged) name(object types.Object) string {
	dir, own := m.module.relative(object.Pkg().Path())
	if !own || object.Exported() && m.module.isPublic(object.Pkg().Path()) {
		return publicPrefix + dir + "." + object.Name()
	}
	return privatePrefix + dir + "." + object.Name()
}

func (m *merged) object(object types.Object) types.Object {
	name := m.name(object)
	switch object := object.(type) {
	case *types.Const:
		return types.NewConst(token.NoPos, m.pkg, name, m.copy(object.Type()), object.Val())
	case *types.Var:
		return types.NewVar(token.NoPos, m.pkg, name, m.copy(object.Type()))
	case *types.Func:
		return types.NewFunc(token.NoPos, m.pkg, name, m.signature(object.Signature(), nil, nil))
	}
	if named, ok := object.Type().(*types.Named); ok && named.Obj() == object {
		return m.named(named).Obj()
	}
	alias := types.NewTypeName(token.NoPos, m.pkg, name, nil)
	if generic, ok := object.Type().(*types.Alias); ok {
		m.typeParams(generic.TypeParams(), true)
		m.copy(generic.Rhs()) // For what it reaches.
	}
	types.NewAlias(alias, m.copy(aliased(object.Type())))
	return alias
}

// aliased returns G for an alias A[T, U] = G[T, U] that takes all that G takes.
func aliased(t types.Type) types.Type {
	alias, isAlias := t.(*types.Alias)
	target, isNamed := types.Unalias(t).(*types.Named)
	if !isAlias || !isNamed || alias.TypeParams().Len() == 0 {
		return t
	}
	if !slices.Equal(asTypes(alias.TypeParams()), slices.Collect(target.TypeArgs().Types())) {
		return t
	}
	if _, err := types.Instantiate(nil, alias, asTypes(target.Origin().TypeParams()), true); err != nil {
		return t
	}
	return target.Origin()
}

func asTypes(params *types.TypeParamList) (list []types.Type) {
	for param := range params.TypeParams() {
		list = append(list, param)
	}
	return list
}

func (m *merged) copy(t types.Type) types.Type {
	switch t := t.(type) {
	case *types.Alias:
		if object := t.Origin().Obj(); m.owns(object) && !m.reached[object] {
			m.reached[object] = true
			m.object(object)
		}
		m.copyAll(t.TypeArgs())
		return m.copy(t.Rhs())
	case *types.Named:
		if t.TypeArgs().Len() > 0 {
			return instantiate(m.named(t.Origin()), m.copyAll(t.TypeArgs()))
		}
		if m.owns(t.Obj()) || t.TypeParams().Len() > 0 {
			return m.named(t)
		}
	case *types.TypeParam:
		return m.params[t]
	case *types.Pointer:
		return types.NewPointer(m.copy(t.Elem()))
	case *types.Slice:
		return types.NewSlice(m.copy(t.Elem()))
	case *types.Array:
		return types.NewArray(m.copy(t.Elem()), t.Len())
	case *types.Map:
		return types.NewMap(m.copy(t.Key()), m.copy(t.Elem()))
	case *types.Chan:
		return types.NewChan(t.Dir(), m.copy(t.Elem()))
	case *types.Signature:
		return m.signature(t, nil, nil)
	case *types.Struct:
		return m.structure(slices.Collect(t.Fields()), t.Tag)
	case *types.Interface:
		return m.iface(t, nil)
	}
	return t
}

func (m *merged) copyAll(list *types.TypeList) (copies []types.Type) {
	for t := range list.Types() {
		copies = append(copies, m.copy(t))
	}
	return copies
}

func instantiate(generic *types.Named, args []types.Type) types.Type {
	instance, _ := types.Instantiate(nil, generic, args, false) // Only validation can fail.
	return instance
}

func (m *merged) named(t *types.Named) *types.Named {
	if c := m.copies[t]; c != nil {
		return c
	}
	if m.owns(t.Obj()) {
		m.reached[t.Obj()] = true
	} else {
		m.foreignGenerics = append(m.foreignGenerics, t)
	}
	c := types.NewNamed(types.NewTypeName(token.NoPos, m.pkg, m.name(t.Obj()), nil), nil, nil)
	m.copies[t] = c
	m.pkg.Scope().Insert(c.Obj())
	// A constraint may refer to this type, which must have its parameters by then.
	c.SetTypeParams(m.typeParams(t.TypeParams(), false))
	m.constrain(t.TypeParams())

	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		c.SetUnderlying(m.structure(visibleFields(underlying), func(int) string { return "" }))
	case *types.Interface:
		c.SetUnderlying(m.iface(underlying, types.NewVar(token.NoPos, m.pkg, "", c)))
	default:
		c.SetUnderlying(m.copy(underlying))
	}
	for _, method := range visibleMethods(t) {
		c.AddMethod(m.method(method))
	}
	return c
}

// visibleFields are those that another package can use, directly or by promotion.
// A blank field stands for the others if they make the struct incomparable.
func visibleFields(t *types.Struct) (fields []*types.Var) {
	isComparable := true
	for field := range t.Fields() {
		if field.Exported() || field.Embedded() {
			fields = append(fields, field)
		} else if !types.Comparable(field.Type()) {
			isComparable = false
		}
	}
	if !isComparable {
		fields = append(fields, types.NewField(token.NoPos, nil, "_", types.NewSignatureType(nil, nil, nil, nil, nil, false), false))
	}
	return fields
}

// visibleMethods are the exported ones, and those that an exported interface of the package asks for.
func visibleMethods(t *types.Named) []*types.Func {
	asked := map[string]bool{}
	scope := t.Obj().Pkg().Scope()
	for _, name := range scope.Names() {
		if iface, ok := scope.Lookup(name).Type().Underlying().(*types.Interface); ok && token.IsExported(name) {
			for method := range iface.Methods() {
				asked[method.Name()] = true
			}
		}
	}
	methods := slices.DeleteFunc(slices.Collect(t.Methods()), func(f *types.Func) bool { return !f.Exported() && !asked[f.Name()] })
	slices.SortFunc(methods, func(a, b *types.Func) int { return strings.Compare(a.Name(), b.Name()) })
	return methods
}

func (m *merged) method(method *types.Func) *types.Func {
	signature := method.Signature()
	params := m.typeParams(signature.RecvTypeParams(), true)
	receiver := types.NewVar(token.NoPos, m.pkg, "", m.copy(signature.Recv().Type()))
	return types.NewFunc(token.NoPos, m.pkg, method.Name(), m.signature(signature, receiver, params))
}

func (m *merged) typeParams(list *types.TypeParamList, constrained bool) (copies []*types.TypeParam) {
	for param := range list.TypeParams() {
		m.params[param] = types.NewTypeParam(types.NewTypeName(token.NoPos, m.pkg, param.Obj().Name(), nil), nil)
		copies = append(copies, m.params[param])
	}
	if constrained {
		m.constrain(list)
	}
	return copies
}

func (m *merged) constrain(list *types.TypeParamList) {
	for param := range list.TypeParams() {
		m.params[param].SetConstraint(m.copy(param.Constraint()))
	}
}

func (m *merged) signature(t *types.Signature, receiver *types.Var, receiverParams []*types.TypeParam) *types.Signature {
	params := m.typeParams(t.TypeParams(), true)
	return types.NewSignatureType(receiver, receiverParams, params, m.tuple(t.Params()), m.tuple(t.Results()), t.Variadic())
}

func (m *merged) tuple(t *types.Tuple) *types.Tuple {
	var copies []*types.Var
	for v := range t.Variables() {
		copies = append(copies, types.NewParam(token.NoPos, m.pkg, "", m.copy(v.Type())))
	}
	return types.NewTuple(copies...)
}

// structure keeps the names of embedded fields, which a caller may spell out.
func (m *merged) structure(fields []*types.Var, tag func(int) string) *types.Struct {
	copies, tags := make([]*types.Var, len(fields)), make([]string, len(fields))
	for i, field := range fields {
		copies[i], tags[i] = types.NewField(token.NoPos, m.pkg, field.Name(), m.copy(field.Type()), field.Embedded()), tag(i)
	}
	return types.NewStruct(copies, tags)
}

func (m *merged) iface(t *types.Interface, receiver *types.Var) *types.Interface {
	var methods []*types.Func
	add := func(name string, signature *types.Signature) {
		methods = append(methods, types.NewFunc(token.NoPos, m.pkg, name, m.signature(signature, receiver, nil)))
	}
	for method := range t.Methods() {
		add(method.Name(), method.Signature())
	}
	// Apidiff compares only methods, so a constraint's types become the parameters of one.
	if terms := m.terms(t); len(terms) > 0 {
		add("Type set", types.NewSignatureType(nil, nil, nil, types.NewTuple(terms...), nil, false))
	}
	return types.NewInterfaceType(methods, nil)
}

// terms lists the types that a constraint names. A channel of T stands for ~T.
func (m *merged) terms(t types.Type) (terms []*types.Var) {
	term := func(t types.Type) []*types.Var { return []*types.Var{types.NewParam(token.NoPos, nil, "", t)} }
	if t == types.Universe.Lookup("comparable").Type() {
		return term(t)
	}
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		for embedded := range underlying.EmbeddedTypes() {
			m.copy(embedded) // For what it reaches.
			terms = append(terms, m.terms(embedded)...)
		}
	case *types.Union:
		for part := range underlying.Terms() {
			if part.Tilde() {
				terms = append(terms, term(types.NewChan(types.RecvOnly, part.Type()))...)
			} else {
				m.copy(part.Type())
				terms = append(terms, m.terms(part.Type())...)
			}
		}
	default:
		return term(t)
	}
	return terms
}
