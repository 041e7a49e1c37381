package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// declaration is a function, a method as Type.Name, or a struct type, in whichever file of a package it is.
type declaration struct{ dir, name string }

// site is a declaration as found.
type site struct {
	node   ast.Node
	source []byte
	file   *token.File
}

func (s site) text(node ast.Node) string {
	return string(s.source[s.file.Offset(node.Pos()):s.file.Offset(node.End())])
}

// splice replaces the source from one position up to another.
type splice struct {
	from, to token.Pos
	text     string
}

// spliced returns the source with the splices made. One that lies within another is passed over.
func (s site) spliced(splices []splice) (out []byte) {
	slices.SortFunc(splices, func(a, b splice) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(b.to, a.to)) })
	done := 0
	for _, each := range splices {
		if from := s.file.Offset(each.from); from >= done {
			out = append(append(out, s.source[done:from]...), each.text...)
		}
		done = max(done, s.file.Offset(each.to))
	}
	return append(out, s.source[done:]...)
}

// commentStart returns the start of a node's line, or of the comment above it.
func (s site) commentStart(node ast.Node) token.Pos {
	line := s.file.Line(node.Pos())
	for strings.HasPrefix(strings.TrimLeft(string(s.source[s.file.Offset(s.file.LineStart(line-1)):]), " \t"), "//") {
		line--
	}
	return s.file.LineStart(line)
}

func (d declaration) edit(plan func(site) (splice, error)) change {
	return d.editAll(func(s site) ([]splice, error) {
		one, err := plan(s)
		return []splice{one}, err
	})
}

func (d declaration) editAll(plan func(site) ([]splice, error)) change {
	return func(theirs *tree, _ string) error {
		for _, name := range theirs.list(func(name string) bool {
			return path.Dir(name) == d.dir && strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go")
		}) {
			source, err := theirs.read(name)
			if err != nil {
				return err
			}
			if !strings.Contains(string(source), d.name[strings.Index(d.name, ".")+1:]) {
				continue
			}
			files := token.NewFileSet()
			parsed, err := parser.ParseFile(files, name, source, parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			node := d.find(parsed)
			if node == nil {
				continue
			}
			found := site{node, source, files.File(parsed.Pos())}
			splices, err := plan(found)
			if err == nil {
				source, err = format.Source(found.spliced(splices))
			}
			if err != nil {
				return fmt.Errorf("%s in %s: %w", d.name, name, err)
			}
			theirs.write(name, source)
			return nil
		}
		return fmt.Errorf("%s is no longer declared in %s", d.name, d.dir)
	}
}

func (d declaration) find(file *ast.File) ast.Node {
	for node := range ast.Preorder(file) {
		switch declared := node.(type) {
		case *ast.FuncDecl:
			receiver, method, isMethod := strings.Cut(d.name, ".")
			if isMethod && declared.Recv != nil && declared.Name.Name == method && mentions(declared.Recv, receiver) || declared.Recv == nil && declared.Name.Name == d.name {
				return declared
			}
		case *ast.TypeSpec:
			if fields, ok := declared.Type.(*ast.StructType); ok && declared.Name.Name == d.name {
				return fields
			}
		}
	}
	return nil
}

func mentions(node ast.Node, identifier string) bool {
	for inner := range ast.Preorder(node) {
		if name, ok := inner.(*ast.Ident); ok && name.Name == identifier {
			return true
		}
	}
	return false
}

// innermost returns the one candidate that mentions an identifier, or several with spaces between, and holds no other candidate that does.
func innermost[N ast.Node](candidates []N, identifier string) (none N, err error) {
	candidates = slices.DeleteFunc(candidates, func(node N) bool {
		return slices.ContainsFunc(strings.Fields(identifier), func(each string) bool { return !mentions(node, each) })
	})
	var found []N
	for i, outer := range candidates {
		holdsAnother := false
		for j, inner := range candidates {
			holdsAnother = holdsAnother || i != j && outer.Pos() <= inner.Pos() && inner.End() <= outer.End()
		}
		if !holdsAnother {
			found = append(found, outer)
		}
	}
	if len(found) != 1 {
		return none, fmt.Errorf("%d places mention %s, and one should", len(found), identifier)
	}
	return found[0], nil
}

func (s site) statementWith(identifier string) (ast.Stmt, error) {
	var statements []ast.Stmt
	for node := range ast.Preorder(s.node) {
		switch block := node.(type) {
		case *ast.BlockStmt:
			statements = append(statements, block.List...)
		case *ast.CaseClause:
			statements = append(statements, block.Body...)
		}
	}
	return innermost(statements, identifier)
}

// insertBefore puts code ahead of the statement that mentions an identifier, and of that statement's comment.
func (d declaration) insertBefore(identifier, code string) change {
	return d.edit(func(s site) (splice, error) {
		statement, err := s.statementWith(identifier)
		if err != nil {
			return splice{}, err
		}
		return splice{s.commentStart(statement), s.commentStart(statement), code + "\n"}, nil
	})
}

// insertAfter puts code behind the statement that mentions an identifier.
func (d declaration) insertAfter(identifier, code string) change {
	return d.edit(func(s site) (splice, error) {
		statement, err := s.statementWith(identifier)
		if err != nil {
			return splice{}, err
		}
		return splice{statement.End(), statement.End(), "\n" + code}, nil
	})
}

// readServiceNameWith turns each read of a backend's Service.Name into a call with that backend.
func (d declaration) readServiceNameWith(function string) change {
	const fields = ".Service.Name"
	return d.editAll(func(s site) (splices []splice, _ error) {
		var assigned []ast.Expr
		for node := range ast.Preorder(s.node) {
			switch n := node.(type) {
			case *ast.AssignStmt:
				assigned = append(assigned, n.Lhs...)
			case *ast.SelectorExpr:
				if value, reads := strings.CutSuffix(s.text(n), fields); reads && !slices.Contains(assigned, ast.Expr(n)) {
					splices = append(splices, splice{n.Pos(), n.End(), function + "(" + value + ")"})
				}
			}
		}
		if len(splices) == 0 {
			return nil, fmt.Errorf("no place reads %s", fields)
		}
		return splices, nil
	})
}

// replace puts code in place of the statement that mentions an identifier.
func (d declaration) replace(identifier, code string) change {
	return d.edit(func(s site) (splice, error) {
		statement, err := s.statementWith(identifier)
		if err != nil {
			return splice{}, err
		}
		return splice{statement.Pos(), statement.End(), code}, nil
	})
}

// narrow adds a condition to the if statement that mentions an identifier.
func (d declaration) narrow(identifier, condition string) change {
	return d.edit(func(s site) (splice, error) {
		var branches []*ast.IfStmt
		for node := range ast.Preorder(s.node) {
			if branch, ok := node.(*ast.IfStmt); ok {
				branches = append(branches, branch)
			}
		}
		branch, err := innermost(branches, identifier)
		if err != nil {
			return splice{}, err
		}
		before := s.text(branch.Cond)
		if binary, ok := branch.Cond.(*ast.BinaryExpr); ok && binary.Op == token.LOR {
			before = "(" + before + ")"
		}
		return splice{branch.Cond.Pos(), branch.Cond.End(), before + " && " + condition}, nil
	})
}

var protobufNumber = regexp.MustCompile(`protobuf:"\w+,(\d+),`)

// addField ends a struct with a field. NEXT in it stands for the next free protobuf number.
func (d declaration) addField(field string) change {
	return d.edit(func(s site) (splice, error) {
		last := 0
		for _, tag := range protobufNumber.FindAllStringSubmatch(s.text(s.node), -1) {
			number, _ := strconv.Atoi(tag[1]) // it is digits
			last = max(last, number)
		}
		return splice{s.node.End() - 1, s.node.End() - 1, "\n" + strings.ReplaceAll(field, "NEXT", strconv.Itoa(last+1)) + "\n"}, nil
	})
}

// followWith puts further declarations after this one.
func (d declaration) followWith(code string) change {
	return d.edit(func(s site) (splice, error) { return splice{s.node.End(), s.node.End(), "\n\n" + code}, nil })
}
