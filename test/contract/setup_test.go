package contract

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	schedulerPackage = "k8s.io/kubernetes/pkg/scheduler"
	commandPackage   = "k8s.io/kubernetes/cmd/kube-scheduler/app"
)

func TestSchedulerHasTheSameOptions(t *testing.T) {
	options := sets.New[string]()
	for _, f := range nodes[*ast.FuncDecl](source(t, schedulerPackage)...) {
		if f.Recv == nil && strings.HasPrefix(f.Name.Name, "With") {
			options.Insert(f.Name.Name + strings.TrimPrefix(types.ExprString(f.Type), "func"))
		}
	}
	golden(t, "options.txt", options, "Decide whether pkg/app/setup.go must pass each new option to scheduler.New.")
}

// optionsPassed returns the calls of scheduler.With*, each with the field that it is given, if that is its argument.
func optionsPassed(files []*ast.File) sets.Set[string] {
	passed := sets.New[string]()
	for _, call := range nodes[*ast.CallExpr](files...) {
		option := types.ExprString(call.Fun)
		if !strings.HasPrefix(option, "scheduler.With") {
			continue
		}
		passed.Insert(option)
		for _, arg := range call.Args {
			if field, ok := arg.(*ast.SelectorExpr); ok {
				passed.Insert(option + " with the field " + field.Sel.Name)
			}
		}
	}
	return passed
}

func TestMusterPassesEveryOptionThatKubeSchedulerDoes(t *testing.T) {
	stock := optionsPassed(source(t, commandPackage))
	if stock.Len() == 0 {
		t.Fatalf("%s calls no scheduler.With option; see how it makes its scheduler now", commandPackage)
	}
	for _, option := range sets.List(stock.Difference(optionsPassed(source(t, "muster.dev/muster/pkg/app")))) {
		t.Errorf("kube-scheduler's Setup calls %s, and pkg/app does not. Add it in pkg/app/setup.go, or that setting is ignored.", option)
	}
}

func TestKubeSchedulerTakesTheSameStepsToStart(t *testing.T) {
	calls := sets.New[string]()
	for _, f := range nodes[*ast.FuncDecl](source(t, commandPackage)...) {
		if slices.Contains([]string{"NewSchedulerCommand", "runCommand", "Setup"}, f.Name.Name) {
			for _, call := range nodes[*ast.CallExpr](f) {
				if _, isLiteral := call.Fun.(*ast.FuncLit); !isLiteral {
					calls.Insert(f.Name.Name + " calls " + types.ExprString(call.Fun))
				}
			}
		}
	}
	golden(t, "setup.txt", calls, `Muster runs none of these three functions: pkg/app/command.go and pkg/app/setup.go stand in for them.
Read them in cmd/kube-scheduler/app/server.go, and make the same change in pkg/app.`)
}
