package replay

import (
	"fmt"
	"html"
	"io"
	"math"
	"strings"
	"time"
)

// The plot has two panels, one above the other.
const (
	plotWidth, plotHeight = 860.0, 520.0
	plotLeft, plotRight   = 70.0, 840.0
	panelHeight           = 170.0
	// periods is into how many the trace's time is cut.
	periods = 120
)

const blue, orange, grey = "#0072b2", "#e69f00", "#dddddd"

type canvas struct{ strings.Builder }

// WriteSVG draws the use of the GPUs over time, and the waits by size.
func (r Result) WriteSVG(w io.Writer, title string) error {
	c := &canvas{}
	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %.0f %.0f" font-family="sans-serif" font-size="12">`+"\n", plotWidth, plotHeight)
	c.rect(0, 0, plotWidth, plotHeight, "white")
	c.text(plotLeft, 22, "start", title)
	c.drawUse(r, 230)
	c.drawWaits(r.Report().BySize, 480)
	_, err := io.WriteString(w, c.String()+"</svg>\n")
	return err
}

func (c *canvas) drawUse(r Result, bottom float64) {
	first, last := r.Runs[0].Submit, time.Duration(0)
	for _, run := range r.Runs {
		first, last = min(first, run.Submit), max(last, run.Start+run.Runtime)
	}
	period := (last - first).Seconds() / periods
	var use [periods]float64
	for _, run := range r.Runs {
		from, to := (run.Start-first).Seconds()/period, (run.Start+run.Runtime-first).Seconds()/period
		for i := int(from); i < periods && float64(i) < to; i++ {
			use[i] += (min(to, float64(i+1)) - max(from, float64(i))) * float64(run.GPUs) / (float64(r.Nodes) * float64(r.GPUsPerNode))
		}
	}
	c.text(plotLeft, bottom-panelHeight-12, "start", "GPUs in use")
	for _, percent := range []float64{0, 50, 100} {
		c.gridLine(bottom-panelHeight*percent/100, fmt.Sprintf("%.0f%%", percent))
	}
	width := (plotRight - plotLeft) / periods
	for i, fraction := range use {
		c.rect(plotLeft+float64(i)*width, bottom-panelHeight*fraction, width-1, panelHeight*fraction, blue)
	}
	c.text(plotLeft, bottom+16, "start", "The first submission")
	c.text(plotRight, bottom+16, "end", fmt.Sprintf("%.1f days later", (last-first).Hours()/24))
}

func (c *canvas) drawWaits(sizes []Waits, bottom float64) {
	// The scale is logarithmic, from a minute up.
	const decades = 5
	height := func(seconds float64) float64 {
		return panelHeight * min(max(math.Log10(seconds/60), 0), decades) / decades
	}
	c.text(plotLeft, bottom-panelHeight-12, "start", "The mean wait (blue) and the longest (orange), by the job's GPUs")
	for _, tick := range []struct {
		time.Duration
		label string
	}{{time.Minute, "1 min"}, {time.Hour, "1 hour"}, {24 * time.Hour, "1 day"}, {30 * 24 * time.Hour, "30 days"}} {
		c.gridLine(bottom-height(tick.Seconds()), tick.label)
	}
	width := (plotRight - plotLeft) / float64(len(sizes))
	for i, size := range sizes {
		centre := plotLeft + (float64(i)+0.5)*width
		c.rect(centre-width/4, bottom-height(size.Mean), width/4, height(size.Mean), blue)
		c.rect(centre, bottom-height(size.Longest), width/4, height(size.Longest), orange)
		c.text(centre, bottom+16, "middle", size.GPUs)
	}
}

func (c *canvas) gridLine(y float64, label string) {
	c.rect(plotLeft, y, plotRight-plotLeft, 1, grey)
	c.text(plotLeft-6, y+4, "end", label)
}

func (c *canvas) rect(x, y, width, height float64, fill string) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`+"\n", x, y, width, height, fill)
}

func (c *canvas) text(x, y float64, anchor, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>`+"\n", x, y, anchor, html.EscapeString(text))
}
