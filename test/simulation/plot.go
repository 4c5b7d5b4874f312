package main

import (
	"fmt"
	"math"
	"strings"
)

var colours = []string{"#999999", "#e69f00", "#0072b2", "#56b4e9"}

const (
	plotTop, plotBottom = 80.0, 300.0
	barWidth            = 24.0
)

type canvas struct{ strings.Builder }

// plot draws GPU use beside the 95th percentile of each size's wait.
func plot(all []series) string {
	c := &canvas{}
	c.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 340" font-family="sans-serif" font-size="12">` + "\n")
	c.rect(0, 0, 860, 340, "white")
	for i, s := range all {
		x := 50 + 200*float64(i)
		c.rect(x, 14, 12, 12, colours[i])
		c.text(x+17, 24, "start", s.name)
	}

	c.text(50, 58, "start", "GPU use, %")
	linear := func(percent float64) float64 { return percent / 100 }
	c.axis(50, 170, linear, 0, 25, 50, 75, 100)
	c.bars(110, all, linear, series.use)

	c.text(230, 58, "start", "95th percentile of the wait, in hours, on a log scale")
	logarithmic := func(hours float64) float64 { return max(math.Log10(hours)+1, 0) / 4 }
	c.axis(230, 845, logarithmic, 0.1, 1, 10, 100, 1000)
	for size := range sizes {
		x := 292 + 123*float64(size)
		c.bars(x, all, logarithmic, func(s series) figure { return s.wait(size, 95) })
		c.text(x, plotBottom+20, "middle", sizes[size].name)
	}
	return c.String() + "</svg>\n"
}

// A gauge gives a value's share of the plot's height.
type gauge func(float64) float64

func (g gauge) y(value float64) float64 { return plotBottom - g(value)*(plotBottom-plotTop) }

func (c *canvas) axis(left, right float64, g gauge, ticks ...float64) {
	for _, tick := range ticks {
		c.rect(left, g.y(tick), right-left, 1, "#dddddd")
		c.text(left-6, g.y(tick)+4, "end", fmt.Sprint(tick))
	}
}

func (c *canvas) bars(centre float64, all []series, g gauge, of func(series) figure) {
	for i, s := range all {
		x, mean := centre+(float64(i)-float64(len(all))/2)*(barWidth+3), of(s).mean
		c.rect(x, g.y(mean), barWidth, plotBottom-g.y(mean), colours[i])
		label := fmt.Sprintf("%.0f", mean)
		if mean < 10 {
			label = fmt.Sprintf("%.1f", mean)
		}
		c.text(x+barWidth/2, g.y(mean)-4, "middle", label)
	}
}

func (c *canvas) rect(x, y, width, height float64, fill string) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`+"\n", x, y, width, height, fill)
}

func (c *canvas) text(x, y float64, anchor, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>`+"\n", x, y, anchor, text)
}
