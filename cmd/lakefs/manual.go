//go:build manual

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/lakefs/lakefs/internal/lazy"
)

// The build tag keeps this command, and the Markdown renderer behind it, out of
// the released binary: go run -tags manual ./cmd/lakefs manual DIR.
func init() {
	register(&command{
		name: "manual", arguments: "DIR", minArgs: 1, maxArgs: 1, summary: "Write the manual pages",
		define: func(*pflag.FlagSet) action { return writeManual },
	})
}

func writeManual(_ context.Context, args []string) error {
	commands = slices.DeleteFunc(commands, func(c *command) bool { return c.name == "manual" })
	root := newRoot()
	root.DisableAutoGenTag, root.DisableFlagsInUseLine = true, true
	root.Use += " COMMAND [flags] ARGUMENTS"
	root.Long = literal(aboutTables) + "\n\n# COMMANDS\n"
	for _, heading := range groups {
		for _, c := range commands {
			if c.group == heading {
				root.Long += fmt.Sprintf("**%s**\n: %s\n\n", c.name, literal(c.summary))
			}
		}
	}
	root.Long += "# EXIT STATUS\n" + exitStatuses
	root.InitDefaultHelpFlag()
	root.Flags().Lookup("help").Hidden = true
	for _, cmd := range root.Commands() {
		describeInMarkdown(cmd)
	}
	if err := os.MkdirAll(args[0], 0o755); err != nil {
		return err
	}
	return doc.GenManTree(root, &doc.GenManHeader{Source: "lakefs " + buildVersion(), Manual: "lakefs manual"}, args[0])
}

// describeInMarkdown moves the flags into the description, since cobra would
// show each with its default in place of its placeholder: --at="".
func describeInMarkdown(cmd *cobra.Command) {
	cmd.Long = literal(cmd.Short+".\n\n"+cmd.Long) + "\n\n# OPTIONS\n"
	cmd.InitDefaultHelpFlag()
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		placeholder, usage := pflag.UnquoteUsage(flag)
		if !slices.Contains([]string{"", "0", "false", "[]"}, flag.DefValue) {
			usage += " (default " + flag.DefValue + ")"
		}
		term := "**--" + flag.Name + "**"
		if flag.Shorthand != "" {
			term = "**-" + flag.Shorthand + "**, " + term
		}
		switch {
		case flag.Value.Type() == "bool":
		case flag.NoOptDefVal != "":
			term += `\[=` + placeholder + `\]`
		default:
			term += " " + placeholder
		}
		cmd.Long += term + "\n: " + literal(usage) + "\n\n"
		flag.Hidden = true
	})
}

var markup = lazy.Regexp("[\\\\`*_<>\\[\\]|#]")

// literal keeps Markdown from reading text as markup.
func literal(text string) string { return markup().ReplaceAllString(strings.TrimSpace(text), `\$0`) }
