package haproxy

import (
	"context"
	"encoding/csv"
	"fmt"
	"strconv"
	"strings"
)

// row is a line of a table. Columns are found by name, because each release adds some.
type row struct {
	columns map[string]int
	cells   []string
}

func (r row) text(column string) string { return r.cells[r.columns[column]] }

// number is zero where HAProxy leaves a cell empty.
func (r row) number(column string) int {
	n, _ := strconv.Atoi(r.text(column))
	return n
}

func splitSpaces(line string) []string { return strings.Fields(line) }

// splitCommas knows of quotes, which surround a health check's message.
func splitCommas(line string) []string {
	if !strings.Contains(line, `"`) {
		return strings.Split(line, ",")
	}
	reader := csv.NewReader(strings.NewReader(line))
	reader.LazyQuotes = true
	cells, _ := reader.Read()
	return cells
}

func (c Client) table(ctx context.Context, command string, split func(string) []string, needed ...string) ([]row, error) {
	reply, err := c.run(ctx, command)
	if err != nil {
		return nil, err
	}
	return parseTable(command, reply, split, needed)
}

// parseTable reads a header that starts with "# ", rows, and an empty line. Every row
// has the needed columns.
func parseTable(command, reply string, split func(string) []string, needed []string) ([]row, error) {
	_, table, found := strings.Cut("\n"+reply, "\n# ")
	if !found {
		return nil, &Refusal{command, strings.TrimSpace(reply)}
	}
	// Half a table would make the missing servers look finished.
	table, whole := strings.CutSuffix(table, "\n\n")
	if !whole {
		return nil, fmt.Errorf("HAProxy's answer to %q was cut short", command)
	}
	lines := strings.Split(table, "\n")
	columns := map[string]int{}
	for i, name := range split(lines[0]) {
		columns[name] = i
	}
	width := 0
	for _, name := range needed {
		i, found := columns[name]
		if !found {
			return nil, fmt.Errorf("HAProxy's answer to %q has no column %s; use HAProxy 2.6 or later", command, name)
		}
		width = max(width, i+1)
	}
	rows := make([]row, 0, len(lines)-1)
	for _, line := range lines[1:] {
		if line == "" || line[0] == '#' {
			continue
		}
		cells := split(line)
		if len(cells) < width {
			return nil, fmt.Errorf("HAProxy's answer to %q has a short line: %.100q", command, line)
		}
		rows = append(rows, row{columns, cells})
	}
	return rows, nil
}
