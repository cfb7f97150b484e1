package firecracker

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/firecracker-microvm/firecracker-go-sdk/client/models"
	ops "github.com/firecracker-microvm/firecracker-go-sdk/client/operations"

	"emberbox/vm"
	"emberbox/vm/guest/wire"
	"emberbox/vm/netns"
	"emberbox/vm/store"
)

const interfaceID = "eth0"

// cpuTemplate clears two CPUID bits: VMX, which is bit 5 of ECX in leaf 1, and SVM, which is bit 2 of ECX in
// leaf 0x80000001. KVM then refuses the guest those instructions. A snapshot carries its CPUID with it.
const cpuTemplate = `{"cpuid_modifiers": [
	{"leaf": "0x1", "subleaf": "0x0", "flags": 0,
	 "modifiers": [{"register": "ecx", "bitmap": "0bxxxxxxxxxxxxxxxxxxxxxxxxxx0xxxxx"}]},
	{"leaf": "0x80000001", "subleaf": "0x0", "flags": 0,
	 "modifiers": [{"register": "ecx", "bitmap": "0bxxxxxxxxxxxxxxxxxxxxxxxxxxxxx0xx"}]}
]}`

// boot describes the machine to an empty VMM, and starts it only if the VMM took every part.
func (v *vmm) boot(ctx context.Context) error {
	size := v.cell.Size
	_, err := v.api.PutMachineConfiguration(&ops.PutMachineConfigurationParams{Context: ctx, Body: &models.MachineConfiguration{
		VcpuCount: new(int64(size.VCPU)), MemSizeMib: new(int64(size.MemoryMiB)), TrackDirtyPages: true,
	}})
	if err != nil {
		return err
	}
	if err := v.putCPUTemplate(ctx); err != nil {
		return err
	}
	_, err = v.api.PutGuestBootSource(&ops.PutGuestBootSourceParams{Context: ctx, Body: &models.BootSource{
		KernelImagePath: new(store.KernelFile), InitrdPath: store.InitrdFile,
		BootArgs: vm.KernelArgs + " reboot=k pci=off i8042.noaux i8042.nomux i8042.dumbkbd",
	}})
	if err != nil {
		return err
	}
	if err := v.putDrive(ctx, store.DiskFile, false); err != nil {
		return err
	}
	if err := v.putDrive(ctx, store.ModulesFile, true); err != nil {
		return err
	}
	_, err = v.api.PutGuestNetworkInterfaceByID(&ops.PutGuestNetworkInterfaceByIDParams{
		Context: ctx, IfaceID: interfaceID,
		Body: &models.NetworkInterface{IfaceID: new(interfaceID), HostDevName: new(netns.TapName), GuestMac: wire.GuestMAC.String()},
	})
	if err != nil {
		return err
	}
	return plain(v.api.CreateSyncAction(&ops.CreateSyncActionParams{Context: ctx, Info: &models.InstanceActionInfo{
		ActionType: new(models.InstanceActionInfoActionTypeInstanceStart),
	}}))
}

func (v *vmm) putDrive(ctx context.Context, file string, readOnly bool) error {
	// With the default cache type, Firecracker ignores the guest's flushes.
	return plain(v.api.PutGuestDriveByID(&ops.PutGuestDriveByIDParams{Context: ctx, DriveID: file, Body: &models.Drive{
		DriveID: &file, PathOnHost: &file, IsReadOnly: &readOnly, IsRootDevice: new(false), CacheType: new("Writeback"),
	}}))
}

func (v *vmm) putCPUTemplate(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, "http://localhost/cpu-config", strings.NewReader(cpuTemplate))
	if err != nil {
		return err
	}
	// Without a client on top, no redirect is followed.
	response, err := v.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		fault, _ := io.ReadAll(response.Body) // as much of it as arrives
		return fmt.Errorf("PUT /cpu-config: status %d: %q", response.StatusCode, fault)
	}
	return nil
}

func (v *vmm) Throttle(ctx context.Context, rates vm.Rates) error {
	disk := &models.RateLimiter{Bandwidth: perSecond(rates.DiskBytes), Ops: perSecond(rates.DiskOperations)}
	_, err := v.api.PatchGuestDriveByID(&ops.PatchGuestDriveByIDParams{
		Context: ctx, DriveID: store.DiskFile,
		Body: &models.PartialDrive{DriveID: new(store.DiskFile), RateLimiter: disk},
	})
	if err != nil {
		return err
	}
	network := &models.RateLimiter{Bandwidth: perSecond(rates.NetworkBytes)}
	return plain(v.api.PatchGuestNetworkInterfaceByID(&ops.PatchGuestNetworkInterfaceByIDParams{
		Context: ctx, IfaceID: interfaceID,
		Body: &models.PartialNetworkInterface{IfaceID: new(interfaceID), RxRateLimiter: network, TxRateLimiter: network},
	}))
}

// perSecond is a bucket that fills once a second. To Firecracker too, a size of zero is no limit.
func perSecond(size int64) *models.TokenBucket {
	return &models.TokenBucket{Size: &size, RefillTime: new(int64(1000))}
}
