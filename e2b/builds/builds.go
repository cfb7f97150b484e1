package builds

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"emberbox/core"
	"emberbox/e2b/catalog"
	"emberbox/e2b/rest"
	"emberbox/server/edge"
	"emberbox/template/announced"
	"emberbox/template/recipe"
	"emberbox/template/tags"
)

// roomyDiskMiB is the disk of a template that is built here. E2B's programs are used to more than Emberbox's default.
const roomyDiskMiB = 10 << 10

func (h handlers) announce(c rest.Call) error {
	var body struct {
		Name          string   `json:"name"`
		Alias         string   `json:"alias"` // older clients' word for the name
		Tags          []string `json:"tags"`
		CPUCount      *int     `json:"cpuCount"`
		MemoryMB      *int     `json:"memoryMB"`
		MinFreeDiskMB uint16   `json:"minFreeDiskMb"`
	}
	if err := c.Decode(&body); err != nil {
		return err
	}
	name := cmp.Or(body.Name, body.Alias)
	stem, tag := tags.Split(name)
	if len(body.Tags) == 0 || strings.Contains(name, ":") {
		body.Tags = append([]string{tag}, body.Tags...)
	}
	names, err := tags.Names(stem, body.Tags)
	if err != nil {
		return err
	}
	size := core.SizeRequest{VCPU: body.CPUCount, MemoryMiB: body.MemoryMB, DiskMiB: new(roomyDiskMiB + int(body.MinFreeDiskMB))}
	id, err := h.all.Announced.Announce(c.Actor, announced.Announcement{Names: names, Size: size})
	if err != nil {
		return err
	}
	return c.Send(http.StatusAccepted, map[string]any{
		"templateID": stem, "buildID": id, "public": false,
		"names": []string{stem}, "aliases": []string{stem}, "tags": tagsOf(names),
	})
}

func (h handlers) start(c rest.Call) error {
	var body instructions
	if err := c.Decode(&body); err != nil {
		return err
	}
	id := c.Request.PathValue("build")
	announcement, err := h.all.Announced.Find(c.Actor, id)
	if err != nil {
		return err
	}
	spec := core.TemplateSpec{SizeRequest: announcement.Size, NoCache: body.forces()}
	parent, err := h.findParent(c, body)
	if err != nil {
		return err
	}
	spec.DiskMiB = new(max(*spec.DiskMiB, parent.Size.DiskMiB))
	translated, err := translate(body, parent)
	if err != nil {
		return err
	}
	spec.Build = translated.spec
	if spec.Build.Context, err = h.mergeUploads(c, translated.uploads); err != nil {
		return err
	}
	if err := h.all.Announced.Start(c.Ctx, c.Actor, id, spec); err != nil {
		return err
	}
	c.Writer.WriteHeader(http.StatusAccepted)
	return nil
}

// defaultImage is what E2B's clients build from unless they are told otherwise. Emberbox's base takes its place.
const defaultImage = "e2bdev/base"

// findParent returns the template that a build starts from, or the zero Template if it starts from an image.
func (h handlers) findParent(c rest.Call, body instructions) (core.Template, error) {
	switch {
	case body.FromTemplate != "":
		return catalog.Find(c, h.all.Templates, body.FromTemplate)
	case strings.TrimSuffix(body.FromImage, ":latest") == defaultImage:
		return h.all.Templates.Get(c.Ctx, c.Actor, recipe.E2BTemplate)
	}
	return core.Template{}, nil
}

// logPage is how many entries of a log one answer has at most.
const logPage = 100

type logEntry struct {
	Time    time.Time `json:"timestamp"`
	Level   string    `json:"level"`
	Message string    `json:"message"`
}

type reason struct {
	Message string `json:"message"`
}

type buildStatus struct {
	TemplateID string     `json:"templateID"`
	BuildID    string     `json:"buildID"`
	Status     string     `json:"status"`
	Lines      []string   `json:"logs"`
	Entries    []logEntry `json:"logEntries"`
	Reason     *reason    `json:"reason,omitempty"`
}

func (h handlers) status(c rest.Call) error {
	query := c.Request.URL.Query()
	skip, skipErr := strconv.Atoi(cmp.Or(query.Get("logsOffset"), "0"))
	limit, limitErr := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(logPage)))
	if cmp.Or(skipErr, limitErr) != nil || min(skip, limit) < 0 {
		return core.Errorf(core.BadRequest, "logsOffset and limit must be whole numbers, from 0 up")
	}
	shown := buildStatus{
		TemplateID: c.Request.PathValue("name"), BuildID: c.Request.PathValue("build"), Lines: []string{}, Entries: []logEntry{},
	}
	progress, err := h.all.Announced.Progress(c.Ctx, c.Actor, shown.TemplateID, shown.BuildID, skip, min(limit, logPage))
	if err != nil {
		return err
	}
	switch {
	case !progress.Started:
		shown.Status = "waiting"
	case !progress.Ended:
		shown.Status = "building"
	case progress.Failure == nil:
		shown.Status = "ready"
	default:
		shown.Status = "error"
		shown.Reason = &reason{Message: edge.Explain(c.Ctx, "a build's status", progress.Failure).Message}
	}
	for _, output := range progress.Log {
		text := strings.TrimRight(output.Text, "\r\n")
		shown.Lines = append(shown.Lines, text)
		shown.Entries = append(shown.Entries, logEntry{Time: output.At.UTC(), Level: "info", Message: text})
	}
	return c.Send(http.StatusOK, shown)
}
