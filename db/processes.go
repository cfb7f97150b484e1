package db

import (
	"context"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"emberbox/core"
)

type process struct {
	SandboxID string `gorm:"primaryKey"`
	ID        string `gorm:"primaryKey"`
	Created   int64
	Body      core.Process `gorm:"serializer:json"`
}

func saveProcesses(tx *gorm.DB, sandboxID string, processes ...core.Process) error {
	for _, p := range processes {
		p.SandboxID = sandboxID
		row := process{SandboxID: sandboxID, ID: p.ID, Created: micros(p.CreatedAt), Body: p}
		if err := tx.Clauses(clause.OnConflict{UpdateAll: true}).Create(&row).Error; err != nil {
			return err
		}
	}
	return nil
}

// Processes returns a sandbox's processes, oldest first.
func (d *DB) Processes(ctx context.Context, sandboxID string) ([]core.Process, error) {
	query := d.gorm.WithContext(ctx).Where("sandbox_id = ?", sandboxID).Order("created, id")
	return findAll(query, func(row process) core.Process { return row.Body })
}

// Process returns one of a sandbox's processes.
func (d *DB) Process(ctx context.Context, sandboxID, id string) (core.Process, error) {
	var row process
	err := d.gorm.WithContext(ctx).Where("sandbox_id = ? AND id = ?", sandboxID, id).Take(&row).Error
	return row.Body, missing(err, "process", id)
}

// RemoveProcess forgets a process.
func (d *DB) RemoveProcess(ctx context.Context, sandboxID, id string) error {
	return d.gorm.WithContext(ctx).Delete(&process{SandboxID: sandboxID, ID: id}).Error
}
