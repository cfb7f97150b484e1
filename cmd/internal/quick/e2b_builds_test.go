package quick

import (
	"archive/tar"
	"bytes"
	"strings"
	"testing"

	"emberbox/testenv/apitest"
)

func TestAnE2BBuildIsAnnouncedUploadedStartedAndWatched(t *testing.T) {
	s := start(t)
	_, key := s.NewKey(object{"name": "builder"})
	e2b := s.e2b(key.Key)
	e2b.call("POST", "/v3/templates", `{"name": "app", "tags": ["not a tag"]}`).Says(400, "tag")
	announced := apitest.As[struct{ TemplateID, BuildID string }](e2b.call("POST", "/v3/templates", `{"name": "App:V1"}`).Is(202))
	path := "/templates/" + announced.TemplateID + "/builds/" + announced.BuildID
	e2b.call("GET", path+"/status", "").Says(200, "waiting")

	const hash = "0123456789abcdef"
	const steps = `{"fromImage": "images.test/app",
		"steps": [{"type": "COPY", "args": ["a", "b"], "filesHash": "` + hash + `"}]}`
	e2b.call("POST", "/v2"+path, steps).Says(400, "not on the server")

	type offer struct {
		Present bool
		URL     string
	}
	ask := func(c e2bCaller) offer {
		return apitest.As[offer](c.call("GET", "/templates/app/files/"+hash, "").Is(201))
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	must(t, writer.WriteHeader(&tar.Header{Name: "a"}), writer.Close())
	put := func(address string) apitest.Answer {
		return e2b.visitor.Send("PUT", address, bytes.NewReader(archive.Bytes()))
	}
	first := ask(e2b)
	put(strings.Replace(first.URL, hash, hash+"0", 1)).Is(401)
	put(first.URL).Is(200)
	if first.Present || !ask(e2b).Present || ask(s.e2b(bootstrapKey)).Present {
		t.Error("the files should be present only after their upload, and only for the key that uploaded them")
	}

	// The build gets as far as its pull, since no name resolves here.
	e2b.call("POST", "/v2"+path, steps).Is(202)
	eventually(t, "the build has failed", func() bool { return e2b.call("GET", path+"/status", "").Has(`"status":"error"`) })
	s.Call("GET", "/templates/app:v1/builds/"+announced.BuildID, nil).Says(200, "images.test")
	e2b.call("GET", "/templates/aliases/app", "").Is(404)
	e2b.call("POST", "/templates/tags", `{"target": "app:v1", "tags": ["prod"]}`).Says(409, "build it first")
	other, _ := s.NewTeam()
	_, stranger := other.NewKey(object{"name": "stranger"})
	s.e2b(stranger.Key).call("GET", path+"/status", "").Is(404)

	s.stop()
	s.startServices()
	e2b.call("GET", path+"/status", "").Says(200, `"status":"error"`)
	e2b.call("DELETE", "/templates/app", "").Is(204)
	s.Call("GET", "/templates/app:v1", nil).Is(404)
	s.Call("DELETE", "/teams/"+s.Team().ID+"/keys/"+key.ID, nil).Is(204)
	put(first.URL).Is(401)
}
