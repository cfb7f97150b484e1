//go:build slow

package e2e

import (
	"crypto/rand"
	"testing"
	"time"

	"emberbox/template/recipe"
)

// BenchmarkRebuild builds a project that installs the packages that the tests' mirror has, and then copies its source.
// It builds that again after a change of the source. The team's builder exists before either.
func BenchmarkRebuild(b *testing.B) {
	c := withDocker(b)
	c.template("builder", object{"dockerfile": object{"text": "FROM " + registryHost + "/shell:1"}}).finished().ready()
	specs := map[string]func(install string) object{
		"dockerfile": func(install string) object {
			return object{"dockerfile": object{"text": "FROM debian:bare\nRUN " + install + "\nCOPY . /app\n"}}
		},
		"steps": func(install string) object {
			return object{"from": "debian:bare", "steps": []object{{"run": install}, {"copy": object{"from": ".", "to": "/app"}}}}
		},
	}
	for name, specOf := range specs {
		b.Run(name, func(b *testing.B) {
			c := c.server.client(b)
			var first, again time.Duration
			for b.Loop() {
				// The comment makes the step one that no cache has.
				const install = "apt-get update -o Acquire::Languages=none; apt-get install -y --no-install-recommends " +
					recipe.DockerPackages
				spec := specOf(install + " # " + rand.Text())
				spec["context"] = c.uploadContext(folder(b, map[string]string{"main": "one"}))
				began := time.Now()
				app := c.template("rebuilt-"+rand.Text(), spec).finished().ready()
				first += time.Since(began)

				spec["context"] = c.uploadContext(folder(b, map[string]string{"main": "two"}))
				began = time.Now()
				app.rebuild(object{"build_spec": spec}).finished().ready()
				again += time.Since(began)
			}
			b.ReportMetric(first.Seconds()/float64(b.N), "s/first")
			b.ReportMetric(again.Seconds()/float64(b.N), "s/again")
			b.ReportMetric(again.Seconds()/first.Seconds(), "again/first")
		})
	}
}
