from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("proofs", "0001_initial")]

    operations = [migrations.AddField("stoppage", "note", models.TextField(null=True))]
