from typing import Any

from django.db import migrations, models


def keep_open_digests(apps: Any, schema_editor: Any) -> None:
    schema_editor.execute(
        "UPDATE escalations_escalation SET request_digest = open_digest "
        "WHERE open_digest IS NOT NULL"
    )


class Migration(migrations.Migration):
    dependencies = [("escalations", "0002_quorum_edits_and_comments")]

    operations = [
        migrations.AddField(
            model_name="escalation",
            name="request_digest",
            field=models.CharField(max_length=64, null=True),
        ),
        migrations.RunPython(keep_open_digests, migrations.RunPython.noop),
    ]
