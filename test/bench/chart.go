package main

import (
	"fmt"
	"html"
	"strings"
)

// The chart's measures, in pixels.
const (
	margin     = 20
	labelWidth = 350
	panelWidth = 320
	valueWidth = 60 // Kept free for the figure after the longest bar.
	barHeight  = 14
	barPitch   = barHeight + 3
	rowGap     = 16
	headHeight = 72
	chartWidth = 2*margin + labelWidth + 2*panelWidth
)

const ink, faintInk = "#1f2328", "#59636e"

var charted = []contestant{stock, muster, floor}

var colors = map[contestant]string{stock: "#e69f00", muster: "#0072b2", floor: "#b1b8c0"}

// A chartRow has a label of two lines, and the bars of two panels: time and CPU.
type chartRow struct {
	heading, detail string
	panels          [2][]bar
}

type bar struct {
	contestant contestant
	spread
}

func (r loadResult) chartRows() []chartRow {
	nodes, pods, _ := strings.Cut(r.title(), "; ")
	switch r.Kind {
	case backlog:
		return []chartRow{
			{pods, "the slowest small gang", [2][]bar{r.bars(smallGangTime), r.bars(cpuTime)}},
			{pods, "the gang that finally fits", [2][]bar{r.bars(waitingGangTime)}},
		}
	case turnover:
		return []chartRow{{pods, "the slowest start", [2][]bar{r.bars(waitingGangTime), r.bars(cpuTime)}}}
	case stall:
		return []chartRow{{pods, "the slowest urgent pod beside it", [2][]bar{r.bars(urgentPodTime), r.bars(cpuTime)}}}
	}
	return []chartRow{{pods, nodes, [2][]bar{r.bars(placingTime), r.bars(cpuTime)}}}
}

func (r loadResult) bars(f figure) []bar {
	var bars []bar
	for _, c := range charted {
		if s, ok := r.spread(c, f); ok {
			bars = append(bars, bar{c, s})
		}
	}
	return bars
}

// chart draws the results as SVG. All bars of a panel share one scale, from zero.
func chart(r results) string {
	var rows []chartRow
	for _, l := range r.Loads {
		rows = append(rows, l.chartRows()...)
	}
	var longest [2]float64
	for _, row := range rows {
		for panel, bars := range row.panels {
			for _, b := range bars {
				longest[panel] = max(longest[panel], b.max)
			}
		}
	}

	var c canvas
	c.head()
	y := float64(headHeight)
	for _, row := range rows {
		c.line(margin, y-rowGap/2, chartWidth-margin, y-rowGap/2, "#e4e8ec")
		c.text(margin, y+11, ink, row.heading)
		c.text(margin, y+11+barPitch, faintInk, row.detail)
		for panel, bars := range row.panels {
			for i, b := range bars {
				c.bar(panelLeft(panel), y+float64(i*barPitch), (panelWidth-valueWidth)/longest[panel], b)
			}
		}
		y += float64(max(2, len(row.panels[0]))*barPitch + rowGap)
	}
	c.text(margin, y+8, faintInk, r.caption())

	// The background keeps the text readable on a dark page.
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]g" viewBox="0 0 %[1]d %[2]g" font-family="Helvetica, Arial, sans-serif" font-size="12">
<title>Time and CPU of Muster and kube-scheduler on each load</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%[3]s</svg>
`, chartWidth, y+8+margin, c.String())
}

func panelLeft(panel int) float64 { return float64(margin + labelWidth + panel*panelWidth) }

type canvas struct{ strings.Builder }

func (c *canvas) head() {
	for i, who := range charted {
		x := panelLeft(0) + float64(i*130)
		c.rect(x, 14, barHeight, colors[who])
		c.text(x+barHeight+6, 25, ink, who.title())
	}
	c.WriteString("<g font-weight=\"bold\">\n")
	c.text(panelLeft(0), headHeight-rowGap, ink, "Time to the last binding")
	c.text(panelLeft(1), headHeight-rowGap, ink, "CPU time of the scheduler")
	c.WriteString("</g>\n")
}

// bar draws the median, with a line from the lowest run to the highest.
func (c *canvas) bar(x, y, pixelsPerSecond float64, b bar) {
	c.rect(x, y, max(1, b.median*pixelsPerSecond), colors[b.contestant])
	end := x + b.max*pixelsPerSecond
	if b.min < b.max {
		c.line(x+b.min*pixelsPerSecond, y+barHeight/2, end, y+barHeight/2, ink)
	}
	c.text(end+6, y+11, ink, number(b.median)+" s")
}

func (c *canvas) rect(x, y, width float64, color string) {
	fmt.Fprintf(c, "<rect x=\"%.1f\" y=\"%g\" width=\"%.1f\" height=\"%d\" fill=%q/>\n", x, y, width, barHeight, color)
}

func (c *canvas) line(x1, y1, x2, y2 float64, color string) {
	fmt.Fprintf(c, "<line x1=\"%.1f\" y1=\"%g\" x2=\"%.1f\" y2=\"%g\" stroke=%q/>\n", x1, y1, x2, y2, color)
}

func (c *canvas) text(x, y float64, color, text string) {
	fmt.Fprintf(c, "<text x=\"%.1f\" y=\"%g\" fill=%q>%s</text>\n", x, y, color, html.EscapeString(text))
}
