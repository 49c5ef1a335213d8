# The shop's tables.
variable "suffix" {
  type    = string
  default = ""
}

locals {
  shown = ["status", "no"] // what the list of orders shows
  tags  = { for name, value in var.tags : name => "${upper(value)}" }
}

resource "aws_iam_policy" "reader" {
  policy = <<-EOT
    { "Resource": "${aws_dynamodb_table.orders.arn}" }}
  EOT
}

resource "aws_dynamodb_table" "orders" {
  name         = "orders${var.suffix}"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "pk"
  range_key    = "sk"
  tags         = merge(local.tags, { team = "shop" })

  attribute {
    name = "pk"
    type = "S"
  }
  attribute {
    name = "sk"
    type = "N"
  }
  point_in_time_recovery { enabled = true }
  /* These two are the index's. */
  attribute {
    name = "customer"
    type = "S"
  }
  attribute {
    name = "created"
    type = "N"
  }

  global_secondary_index {
    name               = "by-customer"
    hash_key           = "customer"
    range_key          = "created"
    projection_type    = "INCLUDE"
    non_key_attributes = local.shown
  }
}
