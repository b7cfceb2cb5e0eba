#pragma once

#include "kube/amounts.h"
