package quick

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"emberbox/core"
	"emberbox/testenv/apitest"
)

// uploadInTheForm uploads files as the template form does, and returns the context's digest.
func uploadInTheForm(p apitest.Person, files map[string]string) string {
	p.T.Helper()
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = writer.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))})
		_, _ = writer.Write([]byte(files[name]))
	}
	if err := writer.Close(); err != nil {
		p.T.Fatal(err)
	}
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(archive.Bytes()))
	p.Send("POST", p.Origin+p.Root+"/templates/context", &archive).Says(200, digest)
	return digest
}

func attributeOf(node *html.Node, key string) (value string, found bool) {
	for _, attribute := range node.Attr {
		if attribute.Key == key {
			return attribute.Val, true
		}
	}
	return "", false
}

// sentBy returns what a browser sends for an element of a form that nobody has touched.
func sentBy(node *html.Node) (value string, sent bool) {
	value, hasValue := attributeOf(node, "value")
	_, checked := attributeOf(node, "checked")
	switch kind, _ := attributeOf(node, "type"); {
	case node.Data == "textarea" && node.FirstChild != nil:
		return strings.ReplaceAll(node.FirstChild.Data, "\n", "\r\n"), true
	case node.Data == "select":
		for option := range node.ChildNodes() {
			if _, selected := attributeOf(option, "selected"); selected {
				return attributeOf(option, "value")
			}
		}
		return "", false
	case kind == "checkbox" && !hasValue:
		return "on", checked
	case kind == "checkbox", kind == "radio":
		return value, checked
	}
	return value, true
}

// submitTemplateForm opens a page with the template form, sets some of its fields, and submits it.
func submitTemplateForm(p apitest.Person, page string, edits ...string) apitest.Answer {
	p.T.Helper()
	document, err := html.Parse(bytes.NewReader(p.Page(page).Is(200).Body))
	if err != nil {
		p.T.Fatal(err)
	}
	var action string
	values := url.Values{}
	for form := range document.Descendants() {
		if id, _ := attributeOf(form, "id"); id != "template" {
			continue
		}
		action, _ = attributeOf(form, "action")
		for node := range form.Descendants() {
			name, named := attributeOf(node, "name")
			if value, sent := sentBy(node); named && sent {
				values.Add(name, value)
			}
		}
	}
	for edit := range slices.Chunk(edits, 2) {
		values.Set(edit[0], edit[1])
	}
	var pairs []string
	for name, all := range values {
		for _, value := range all {
			pairs = append(pairs, name, value)
		}
	}
	return p.Post(action, pairs...)
}

// endedSpec waits for the end of a template's build, which cannot succeed here, and returns its spec.
func (s *server) endedSpec(name string) core.BuildSpec {
	s.t.Helper()
	s.FollowBuild(apitest.Template{Name: name}, "")
	return apitest.Get[struct {
		Spec core.BuildSpec `json:"build_spec"`
	}](s.Client, "/templates/"+name).Spec
}

func (s *server) hasSpec(name string, want core.BuildSpec) {
	s.t.Helper()
	if got := s.endedSpec(name); got.Hash() != want.Hash() {
		s.t.Errorf("got  %+v, with %+v\nwant %+v, with %+v", got, got.Dockerfile, want, want.Dockerfile)
	}
}

func TestTheTemplateFormLosesNothingOfADockerfilesSpec(t *testing.T) {
	s := start(t)
	member, viewer := s.person("member"), s.person("viewer")
	secret := s.Secret(object{"name": "registry", "provider": "github", "value": apitest.SecretValue()})
	value := apitest.SecretValue()
	made := s.BuildTemplate("api", object{
		"dockerfile": core.Dockerfile{
			Text: "\n\nFROM " + absentImage + " AS dev\n  RUN echo '</textarea>" + markup + "'\n", Name: "ci/api.Dockerfile",
			Dir: "api", Target: "dev", Args: map[string]string{"TOKEN": value, "EMPTY": "", "LINES": " a\nb "},
		},
		"context":        uploadInTheForm(member, map[string]string{"api/my file": "text"}),
		"steps":          []object{{"run": "true"}, {"copy": object{"from": "api/my file", "to": "/my app/"}}},
		"use_entrypoint": true,
		"layout":         "superserve",
		"ports":          []int{3000, 8080},
		"secrets":        object{"GH_TOKEN": secret.Name, "OTHER": secret.Name},
		"network":        apitest.Rules{AllowOut: []string{"good.test"}},
	})
	before := s.endedSpec("api")
	page := "/templates/" + made.ID
	reads(member.Page(page), "From ci/api.Dockerfile", "Target dev", "Arguments EMPTY, LINES, TOKEN", before.Context, markup,
		"registry in GH_TOKEN, OTHER", "copy api/my file → /my app/", "Start The image's entrypoint", "Ports 3000, 8080")
	omits(member.Page(page), value)
	omits(viewer.Page(page), "RUN echo", "GH_TOKEN")
	if member.Page(page + "/settings").Has(value) {
		t.Error("the form has an argument's value")
	}

	submitTemplateForm(member, page+"/settings").Is(200)
	s.hasSpec("api", before)

	submitTemplateForm(member, page+"/settings", "args", "TOKEN\r\n\r\n NEW = a=b", "ports", "9000 3000,").Is(200)
	before.Dockerfile.Args = map[string]string{"TOKEN": value, "NEW": "a=b"}
	before.Ports = []int{3000, 9000}
	s.hasSpec("api", before)
}

func TestTheTemplateFormReadsADevContainer(t *testing.T) {
	s := start(t)
	member := s.person("member")
	file := `{"image": "` + absentImage + `", "containerEnv": {"A": "b"}, "postCreateCommand": "make", "forwardPorts": [3000]}`
	context := uploadInTheForm(member, map[string]string{".devcontainer/devcontainer.json": file})
	submitTemplateForm(member, "/templates/new", "name", "dev", "source", "devcontainer", "context", context).Is(200)
	spec := s.endedSpec("dev")
	if !strings.HasPrefix(spec.From, absentImage) || !spec.Copies() || !slices.Equal(spec.Ports, []int{3000}) {
		t.Errorf("got %+v", spec)
	}
	submitTemplateForm(member, "/templates/dev/settings").Is(200)
	s.hasSpec("dev", spec)
}

func TestASnapshotsMenuMakesATemplate(t *testing.T) {
	s := start(t)
	member := s.person("member")
	snapshot := s.snapshot(s.paused(nil))
	form := "/templates/new?snapshot=" + snapshot.ID
	member.Page("/snapshots").Says(200, form)
	submitTemplateForm(member, form, "name", "kept").Is(200)
	s.hasSpec("kept", core.BuildSpec{FromSnapshot: snapshot.ID})
	reads(member.Page("/templates/kept"), "From snapshot "+snapshot.ID[:8])
	submitTemplateForm(member, "/templates/kept/settings").Is(200)
	s.hasSpec("kept", core.BuildSpec{FromSnapshot: snapshot.ID})
}

func TestTheTemplateFormNamesWhatABuildLacks(t *testing.T) {
	s := start(t)
	member := s.person("member")
	s.Secret(object{"name": "registry", "provider": "github", "value": apitest.SecretValue()})
	for cause, edits := range map[string][]string{
		"The Dockerfile is empty":  {"source", "dockerfile"},
		`"VERSION" as NAME=value`:  {"source", "dockerfile", "dockerfile", "FROM a", "args", "VERSION"},
		"choose an archive":        {"step_kind", "copy", "step", ".", "step_to", "/app"},
		"an archive under Context": {"source", "devcontainer"},
		"copy needs from":          {"step_kind", "copy", "step", ".", "context", uploadInTheForm(member, nil)},
		"Make a template":          {"source", "snapshot"},
		"Ports must be numbers":    {"ports", "3000:80"},
		"“Start command” or":       {"use_entrypoint", "on", "start", "serve"},
		"needs an image or":        {"source", "template", "use_entrypoint", "on"},
		"registry a variable":      {"secret", "registry", "variable.registry", " "},
	} {
		edits = append([]string{"name", "bad", "image", absentImage}, edits...)
		submitTemplateForm(member, "/templates/new", edits...).Says(400, cause)
	}
}
