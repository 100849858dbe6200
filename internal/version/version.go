// Package version says which build this is.
package version

// The linker sets these in a release.
var (
	// Version is the release's name.
	Version = "dev"
	// Image is the default for --image.
	Image = "drainstop.local/drainstop:dev"
)
