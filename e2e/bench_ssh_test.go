package e2e

import (
	"slices"
	"testing"
	"time"

	"emberbox/testenv"
)

// BenchmarkSCP copies 256 MiB with scp and with emberbox cp, by turns. Each figure is a median. A ratio is scp's speed
// over cp's, within one turn.
func BenchmarkSCP(b *testing.B) {
	const mib = 256
	testenv.NeedVMs(b)
	s := newServer(b, b.TempDir())
	s.start(b)
	defer func() { must(b, s.stop(), s.leftovers()) }()
	d := s.newDesk(b, bootstrapKey)
	withKey := "export EMBERBOX_URL=" + s.url + " EMBERBOX_API_KEY=" + bootstrapKey + "\n"
	d.sh(withKey + "emberbox create box; head -c 256M /dev/urandom >data; emberbox cp data box:/workspace/there")
	defer d.sh(withKey + "emberbox rm box")
	speed := func(script string) float64 {
		d.sh(withKey + "rm -f back; emberbox exec box -- 'rm -f /workspace/new; sync; cat /workspace/there >/dev/null'; sync")
		began := time.Now()
		d.sh(withKey + script)
		return mib / time.Since(began).Seconds()
	}
	figures := map[string][]float64{}
	compare := func(way, cp, scp string) {
		cpSpeed := speed(cp)
		scpSpeed := speed(scp)
		for unit, figure := range map[string]float64{"cp-MiB/s": cpSpeed, "scp-MiB/s": scpSpeed, "ratio": scpSpeed / cpSpeed} {
			figures[way+"-"+unit] = append(figures[way+"-"+unit], figure)
		}
	}
	for b.Loop() {
		compare("up", "emberbox cp data box:/workspace/new", "scp data box.emberbox:/workspace/new")
		compare("down", "emberbox cp box:/workspace/there back", "scp box.emberbox:/workspace/there back")
	}
	d.sh("cmp data back")
	b.Logf("the ratios up are %.2f, and down %.2f", figures["up-ratio"], figures["down-ratio"])
	for unit, all := range figures {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2], unit)
	}
}
