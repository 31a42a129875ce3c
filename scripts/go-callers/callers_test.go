// Package callers drives the `terraform` on PATH with the two Go libraries, as their users do. scripts/real-callers runs it.
package callers

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/gruntwork-io/terratest/modules/terraform"
	"github.com/hashicorp/terraform-exec/tfexec"
	"github.com/stretchr/testify/require"
)

const configuration = `
variable "size" {}
resource "terraform_data" "db" { triggers_replace = var.size }
output "size" { value = var.size }
`

func root(t *testing.T) string {
	directory := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(directory, "main.tf"), []byte(configuration), 0o600))
	return directory
}

// overrideIn returns the value for TFGUARD_ALLOW that a refusal has printed.
func overrideIn(t *testing.T, refusal error) map[string]string {
	require.ErrorContains(t, refusal, "exit status 3")
	found := regexp.MustCompile(`TFGUARD_ALLOW=(plan:\S+)`).FindStringSubmatch(refusal.Error())
	require.NotEmpty(t, found, refusal)
	return map[string]string{"TFGUARD_ALLOW": found[1]}
}

func TestTerraformExec(t *testing.T) {
	shim, err := exec.LookPath("terraform")
	require.NoError(t, err)
	tf, err := tfexec.NewTerraform(root(t), shim)
	require.NoError(t, err)
	ctx := t.Context()
	require.NoError(t, tf.Init(ctx))
	var stream bytes.Buffer
	require.NoError(t, tf.ApplyJSON(ctx, &stream, tfexec.Var("size=1")))
	require.Contains(t, stream.String(), `"type":"apply_complete"`)
	hasChanges, err := tf.Plan(ctx, tfexec.Var("size=1"))
	require.NoError(t, err)
	require.False(t, hasChanges)

	hasChanges, err = tf.Plan(ctx, tfexec.Var("size=2"), tfexec.Out("saved"))
	require.NoError(t, err)
	require.True(t, hasChanges)
	plan, err := tf.ShowPlanFile(ctx, "saved")
	require.NoError(t, err)
	require.True(t, plan.ResourceChanges[0].Change.Actions.Replace())
	t.Setenv("TFGUARD_ALLOW", overrideIn(t, tf.Apply(ctx, tfexec.DirOrPlan("saved")))["TFGUARD_ALLOW"])
	require.NoError(t, tf.Apply(ctx, tfexec.DirOrPlan("saved")))
	require.NoError(t, tf.Refresh(ctx, tfexec.Var("size=2")))
	require.NoError(t, tf.StateMv(ctx, "terraform_data.db", "terraform_data.old"))

	t.Setenv("TFGUARD_ALLOW", overrideIn(t, tf.Destroy(ctx, tfexec.Var("size=2")))["TFGUARD_ALLOW"])
	require.NoError(t, tf.Destroy(ctx, tfexec.Var("size=2")))
	state, err := tf.Show(ctx)
	require.NoError(t, err)
	require.Nil(t, state.Values)
}

func TestTerratest(t *testing.T) {
	options := &terraform.Options{TerraformDir: root(t), Vars: map[string]any{"size": 1}}
	require.Equal(t, 1, terraform.GetResourceCount(t, terraform.InitAndApplyAndIdempotent(t, options)).Add)
	require.Equal(t, "1", terraform.Output(t, options, "size"))

	options.Vars["size"] = 2
	_, refusal := terraform.ApplyE(t, options)
	options.EnvVars = overrideIn(t, refusal)
	require.Equal(t, 1, terraform.GetResourceCount(t, terraform.Apply(t, options)).Destroy)

	_, refusal = terraform.DestroyE(t, options)
	options.EnvVars = overrideIn(t, refusal)
	require.Equal(t, 1, terraform.GetResourceCount(t, terraform.Destroy(t, options)).Destroy)
}
