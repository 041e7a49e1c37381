package main

import (
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strconv"
	"strings"
)

// omitted names, by folder, what stays out of our files when they go upstream. Those under "" hold in every folder.
// Type.Field is only the declaration of that field. The first line of a list has the workarounds that the fixes make needless.
// The rest is for --proxy-settle, --proxy, the metrics of each Rollout, the roles as code, and our wrapper of the engine's client.
var omitted = map[string][]string{
	"": {
		"CanaryBelow",
		"Settle", "Floors", "ExperimentSets", "Confirms", "Confirmation", "Question", "AbortConfirmed", "ServedBy", "servedBy", "IsMarker", "ProxyKind", "proxyKind",
		"Permission", "Permissions", "Allow", "generatedRoutes",
	},
	"internal/decision": {
		"weightOfOnePod",
		"backends", "draining", "sizes", "shrunk", "keepsPods", "awaited", "behind", "untilBehind", "reasonProxyBehind", "settlesIn",
	},
	"internal/report": {
		"reasonAbortConfirmed", "abortedAt", "abortTold", "Confirmed", "Amend",
		"Progress", "ofRollout", "askedDesc", "writtenDesc", "confirmedDesc", "laggingDesc", "stepHeldDesc", "abortHeldDesc", "secondsSince",
	},
	"internal/view": {"Scaled"},
	"rollout/routers": {
		"flipsSelector", "NameServices",
		"Settled", "state.wanted", "stillWanted", "keeps", "atFloor", "rolloutOf", "Config.Experiments",
		"Proxies", "confirmation", "ask", "progress",
		"PatchStatus", "statusWrites", "TestAStalePatchOfTheEngineKeepsTheReport",
	},
}

// omit returns a Go file without the names, and without what is deprecated. Where one is mentioned, the smallest part goes that
// can: an operand of && or ||, an element of a literal, a statement, a field, or a declaration. Imports that lose their use go too.
func omit(source []byte, names []string) ([]byte, error) {
	for _, find := range []func(*omission, *ast.File){(*omission).mentions, (*omission).unusedImports} {
		files := token.NewFileSet()
		parsed, err := parser.ParseFile(files, "", source, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		o := omission{site: site{parsed, source, files.File(parsed.Pos())}, names: names}
		find(&o, parsed)
		if source, err = format.Source(o.spliced(o.cuts)); err != nil {
			return nil, err
		}
	}
	return source, nil
}

type omission struct {
	site
	names []string
	cuts  []splice
}

func (o *omission) mentions(file *ast.File) { cutEach(o, file.Decls) }

// goes reports whether a node cannot stay. If it can, it notes which of its parts go.
func (o *omission) goes(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.Ident:
		return slices.Contains(o.names, n.Name)
	case *ast.FuncDecl:
		return strings.Contains(n.Doc.Text(), "\nDeprecated:") || o.anyPartGoes(n)
	case *ast.GenDecl:
		return cutEach(o, n.Specs)
	case *ast.TypeSpec:
		if fields, ok := n.Type.(*ast.StructType); ok && !o.goes(n.Name) {
			for _, field := range fields.Fields.List {
				if o.goes(field) || len(field.Names) == 1 && slices.Contains(o.names, n.Name.Name+"."+field.Names[0].Name) {
					o.cut(field)
				}
			}
			return false
		}
	case *ast.BlockStmt:
		return cutEach(o, n.List)
	case *ast.IfStmt:
		if n.Else != nil && o.goes(n.Else) {
			o.cuts = append(o.cuts, splice{n.Body.End(), n.Else.End(), ""})
		}
		return n.Init != nil && o.goes(n.Init) || o.goes(n.Cond) || o.goes(n.Body)
	case *ast.CompositeLit:
		if _, list := n.Type.(*ast.ArrayType); list || len(n.Elts) > 0 && isKeyed(n.Elts[0]) {
			cutEach(o, n.Elts)
			return n.Type != nil && o.goes(n.Type)
		}
	case *ast.BinaryExpr:
		if n.Op == token.LAND || n.Op == token.LOR {
			left, right := o.goes(n.X), o.goes(n.Y)
			if left {
				o.cuts = append(o.cuts, splice{n.X.Pos(), n.Y.Pos(), ""})
			} else if right {
				o.cuts = append(o.cuts, splice{n.X.End(), n.Y.End(), ""})
			}
			return left && right
		}
	}
	return o.anyPartGoes(node)
}

func isKeyed(element ast.Expr) bool {
	_, keyed := element.(*ast.KeyValueExpr)
	return keyed
}

func (o *omission) anyPartGoes(node ast.Node) (goes bool) {
	ast.Inspect(node, func(part ast.Node) bool {
		goes = goes || part != nil && part != node && o.goes(part)
		return part == node
	})
	return goes
}

// cutEach cuts the items that go, and reports whether that leaves none of some.
func cutEach[N ast.Node](o *omission, items []N) bool {
	gone := 0
	for _, item := range items {
		if o.goes(item) {
			o.cut(item)
			gone++
		}
	}
	return gone > 0 && gone == len(items)
}

// cut takes a node out with its comma. One that has lines to itself takes those, and its comment.
func (o *omission) cut(node ast.Node) {
	before := string(o.source[o.file.Offset(o.file.LineStart(o.file.Line(node.Pos()))):o.file.Offset(node.Pos())])
	after, _, _ := strings.Cut(string(o.source[o.file.Offset(node.End()):]), "\n")
	rest := strings.TrimPrefix(after, ",")
	if code, _, _ := strings.Cut(rest, "//"); strings.TrimSpace(before+code) == "" {
		o.cuts = append(o.cuts, splice{o.commentStart(node), node.End() + token.Pos(len(after)+1), ""})
	} else {
		o.cuts = append(o.cuts, splice{node.Pos(), node.End() + token.Pos(len(after)-len(rest)), ""})
	}
}

func (o *omission) unusedImports(file *ast.File) {
	used := map[string]bool{"_": true}
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			used[o.text(selector.X)] = true
		}
	}
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value) // it has parsed
		if spec.Name != nil {
			imported = spec.Name.Name
		}
		if !used[path.Base(strings.TrimSuffix(imported, "/v2"))] {
			o.cut(spec)
		}
	}
}
