package main

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/kubejoin/kubejoin/internal/text/intake"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

const stdinName = "(standard input)"

// openInput opens a named file, or standard input for "-", and returns the name to show for it.
func openInput(cmd *cobra.Command, name string) (string, io.ReadCloser, error) {
	if name == "-" {
		return stdinName, io.NopCloser(cmd.InOrStdin()), nil
	}
	file, err := os.Open(name)
	if err != nil {
		return "", nil, quote.FileError(name, err)
	}
	return name, file, nil
}

func readInput(cmd *cobra.Command, name string) (string, []byte, error) {
	name, content, err := openInput(cmd, name)
	if err != nil {
		return "", nil, err
	}
	defer content.Close()
	data, err := intake.ReadAll(content)
	if err != nil {
		return "", nil, quote.FileError(name, err)
	}
	return name, data, nil
}
