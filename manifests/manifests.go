// Package manifests embeds the Kustomize components that turn the stock install into ours.
package manifests

import "embed"

// Components holds the folders component, generated-routes and proxies.
//
//go:embed component generated-routes proxies
var Components embed.FS
