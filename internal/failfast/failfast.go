// Package failfast rewrites a shell script of several lines so that it stops at the first command that fails.
//
// It does not use set -e, which lets a failure on the left of && pass.
package failfast

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const guard = " || exit"

// Script adds "|| exit" to each statement but the last. Nothing is added inside a block, and nothing a second time.
// It leaves alone a single line, a script that sets or clears -e itself, and one whose syntax the shell will complain of.
// The caller bounds the text's size.
func Script(text string) string {
	if !strings.Contains(text, "\n") {
		return text
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil || len(file.Stmts) == 0 || choosesErrexit(file) {
		return text
	}
	var guarded strings.Builder
	var copied uint
	for _, statement := range file.Stmts[:len(file.Stmts)-1] {
		if needsGuard(statement) {
			end := endOf(statement)
			guarded.WriteString(text[copied:end])
			guarded.WriteString(guard)
			copied = end
		}
	}
	guarded.WriteString(text[copied:])
	return guarded.String()
}

var errexit = regexp.MustCompile(`^([-+][a-zA-Z]*e[a-zA-Z]*|errexit)$`)

// choosesErrexit reports whether a script sets or clears -e anywhere. A guard would turn -e off inside the guarded block.
func choosesErrexit(file *syntax.File) bool {
	for node := range syntax.Preorder(file) {
		words := wordsOf(node)
		if len(words) > 0 && words[0] == "set" && slices.ContainsFunc(words, errexit.MatchString) {
			return true
		}
	}
	return false
}

func needsGuard(statement *syntax.Stmt) bool {
	switch command := statement.Cmd.(type) {
	case *syntax.FuncDecl:
		return false
	case *syntax.BinaryCmd:
		last := wordsOf(command.Y.Cmd)
		if command.Op == syntax.OrStmt && len(last) > 0 && slices.Contains([]string{"exit", "true", ":"}, last[0]) {
			return false
		}
	}
	return !statement.Background
}

// wordsOf returns the words of a simple command, with "" for any that is quoted or expanded.
func wordsOf(node syntax.Node) (words []string) {
	if call, ok := node.(*syntax.CallExpr); ok {
		for _, word := range call.Args {
			words = append(words, word.Lit())
		}
	}
	return words
}

// endOf returns the offset at which a statement's words end. That is before its semicolon, and before any here-document's body.
func endOf(statement *syntax.Stmt) (end uint) {
	switch command := statement.Cmd.(type) {
	case nil:
	case *syntax.BinaryCmd:
		end = endOf(command.Y)
	case *syntax.TimeClause:
		end = command.End().Offset()
		if command.Stmt != nil {
			end = endOf(command.Stmt)
		}
	default:
		end = command.End().Offset()
	}
	for _, redirect := range statement.Redirs {
		end = max(end, redirect.Word.End().Offset())
	}
	return end
}
