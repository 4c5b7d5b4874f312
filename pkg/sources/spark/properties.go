package spark

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	mebibyte = 1 << 20
	// maxBytes keeps sums of sizes from overflowing.
	maxBytes = 1 << 50
	// maxOverheadFactor does the same for products.
	maxOverheadFactor = 1000
)

// properties are the settings that spark-submit is given. They are parsed as Spark does.
type properties struct {
	values map[string]string
	// err is about the first value that could not be parsed, for which the default was returned.
	err error
}

func (p *properties) text(key string) string { return strings.TrimSpace(p.values[key]) }

func (p *properties) isOn(key string) bool { return strings.EqualFold(p.text(key), "true") }

func (p *properties) refuse(key, want string) {
	p.err = cmp.Or(p.err, fmt.Errorf("gives %.253s as %.63q; it must be %s", key, p.text(key), want))
}

// under returns the properties whose keys have a prefix, without it.
func (p *properties) under(prefix string) map[string]string {
	found := map[string]string{}
	for key := range p.values {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found[rest] = p.text(key)
		}
	}
	return found
}

func (p *properties) number(key string, otherwise int) int {
	if p.text(key) == "" {
		return otherwise
	}
	n, err := strconv.ParseInt(p.text(key), 10, 32)
	if err != nil || n < 0 {
		p.refuse(key, "a whole number")
		return otherwise
	}
	return int(n)
}

func (p *properties) factor(key string, otherwise float64) float64 {
	if p.text(key) == "" {
		return otherwise
	}
	factor, err := strconv.ParseFloat(p.text(key), 64)
	if err != nil || math.IsNaN(factor) || factor < 0 || factor > maxOverheadFactor {
		p.refuse(key, "a fraction, such as 0.2")
		return otherwise
	}
	return factor
}

// plainCores has no exponent, since parsing a quantity with a long one takes hours.
var plainCores = regexp.MustCompile(`^[\d.]{1,12}m?$`)

func (p *properties) cores(key string, otherwise int) resource.Quantity {
	if text := p.text(key); text != "" {
		if plainCores.MatchString(text) {
			if cores, err := resource.ParseQuantity(text); err == nil {
				return cores
			}
		}
		p.refuse(key, "a number of CPUs, such as 2 or 500m")
	}
	return *resource.NewQuantity(int64(otherwise), resource.DecimalSI)
}

// javaSize matches a size such as 4g. Unlike in Kubernetes, every unit is a power of 1024, and m is not a thousandth.
// It also matches 4Gi, which can mean only one thing, although Spark 4.1 refuses it.
var javaSize = regexp.MustCompile(`^(\d+)(?:([kmgtp])i?)?(b?)$`)

// mebibytes rounds a size down. A number without a unit counts in plainUnit bytes.
func (p *properties) mebibytes(key string, plainUnit, otherwise int64) int64 {
	if p.text(key) == "" {
		return otherwise
	}
	if match := javaSize.FindStringSubmatch(strings.ToLower(p.text(key))); match != nil {
		unit := plainUnit
		if match[2] != "" {
			unit = 1 << (10 * (1 + strings.Index("kmgtp", match[2])))
		} else if match[3] != "" {
			unit = 1
		}
		if n, err := strconv.ParseInt(match[1], 10, 64); err == nil && n <= maxBytes/unit {
			return n * unit / mebibyte
		}
	}
	p.refuse(key, "a whole number with a unit, such as 512m or 4g, up to 1p")
	return otherwise
}
