//! `tfguard restore`: put a backup back.

use anyhow::{Result, ensure};

use crate::backups::choice::{Choice, choose};
use crate::backups::listing;
use crate::backups::recovery::{self, Overwrite};
use crate::backups::target::Target;
use crate::backups::transaction::StateTransaction;
use crate::platform::EXIT_REFUSED;
use crate::policy::policy_files;
use crate::record::BackupId;
use crate::terraform::{Host, Terraform};

pub fn run(host: Host, id: Option<&BackupId>, only: &[String], yes: bool, terraform: &Terraform) -> Result<u8> {
    let Choice {
        root,
        backup,
        saved,
        mut target,
        is_workspace_gone,
        ..
    } = choose(host, id, terraform)?;
    let (wanted, objects) = if only.is_empty() {
        (saved, Vec::new())
    } else {
        recovery::put_back(&saved, target.readable()?, only)?
    };
    let is_its_own = target.has_lineage()
        || matches!(&target, Target::State(Some(current)) if current.stamp.lineage == backup.lineage);
    let overwrite = match &target {
        Target::State(current) => recovery::overwrite(current.as_ref(), &wanted)?,
        Target::Damaged(_) => Overwrite::Damaged,
    };
    host.console.print(&listing::restoring(
        &backup,
        &root.location,
        &objects,
        is_its_own,
        &overwrite,
    ))?;
    if !yes && !host.agrees("Restore it?")? {
        host.note("nothing was changed. To restore it, agree in a terminal or pass --yes.");
        return Ok(EXIT_REFUSED);
    }
    if is_workspace_gone {
        target = Target::of(host, &root)?;
        ensure!(
            !target.has_lineage(),
            "someone else has made the workspace meanwhile; nothing was overwritten"
        );
    }
    let transaction = StateTransaction {
        host,
        root: &root,
        policy: &policy_files::of(&root)?.policy,
    };
    let way_back = match &target {
        Target::Damaged(damaged) => Some(format!(
            "The damaged file is kept as {}. It holds secrets, as the state does.",
            transaction.restore_over(damaged, &backup)?.display()
        )),
        Target::State(current) => {
            let written = transaction.restore_as(&backup, &wanted, objects, current.as_ref())?;
            written
                .backup
                .map(|safety| format!("To take this back: tfguard restore {}", safety.id))
        }
    };
    host.tell(
        "The state is restored. That brings back nothing that was deleted outside it, such as a volume or its data.",
    )?;
    way_back.into_iter().try_for_each(|line| host.tell(line))?;
    Ok(0)
}
