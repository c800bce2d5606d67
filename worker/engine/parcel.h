/* Answers a fetch from a product. */
#pragma once

#include "worker/engine/product.h"

/* One range of rows is served from the product's own memory; several are copied together first. Rows
 * past the product's end are left out. */
MUST_USE feedline_status parcel_from_product(struct product *product, const struct fetch *fetch,
                                             feedline_parcel **parcel, feedline_error *error);
