// Package charts embeds the Helm chart, which is also the source of `drainstop install`.
package charts

import "embed"

// Files holds the chart in the folder "drainstop".
//
//go:embed all:drainstop
var Files embed.FS
