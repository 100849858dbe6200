package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/drainstop/drainstop/internal/version"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "drainstop %s %s/%s\n", version.Version, runtime.GOOS, runtime.GOARCH)
		},
	}
}
