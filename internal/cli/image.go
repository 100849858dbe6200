package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drainstop/drainstop/internal/version"
)

// warnOfLocalImage speaks up when manifests name, by default, an image that no registry has.
func warnOfLocalImage(cmd *cobra.Command, manifests string) {
	if !cmd.Flags().Changed("image") && strings.Contains(manifests, version.LocalImage) {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: these pods start only on nodes that already have %s; pass --image to name one that you have pushed\n", version.LocalImage)
	}
}
